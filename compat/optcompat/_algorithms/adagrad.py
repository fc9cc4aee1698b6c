from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import WithoutSavedCount, epsilon_or_default, filled_with
from optcompat._backend import math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class AdagradRule(Rule):
    name = "Adagrad"
    reads_weights = False
    epsilon_inside_root: bool

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        total = s["accumulator"] + math.square(g)
        if self.epsilon_inside_root:
            root = math.sqrt(total + c["epsilon"])
        else:
            root = math.sqrt(total) + c["epsilon"]
        return w - c["lr_t"] * g / root, {"accumulator": total}


@register
class Adagrad(WithoutSavedCount):
    """Adagrad (Duchi et al., 2011).

        accumulator = accumulator + g^2
        w = w - lr * g / (sqrt(accumulator) + epsilon)

    Rows absent from a sparse gradient keep their weights and their accumulator.
    """

    _setting_names = ("_initial_accumulator_value", "epsilon")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float | None = 1e-7,
        name: str = "Adagrad",
        **kwargs: Any,
    ) -> None:
        if initial_accumulator_value < 0:
            raise ValueError(
                f"`initial_accumulator_value` must be at least 0, not {initial_accumulator_value}."
            )
        super().__init__(name, kwargs, learning_rate)
        self._initial_accumulator_value = initial_accumulator_value
        self.epsilon = epsilon_or_default(epsilon)

    def _update_rule(self) -> AdagradRule:
        return AdagradRule(("accumulator",), AbsentRows.FROZEN, epsilon_inside_root=False)

    def _slot_initializer(self, slot_name: str) -> Any:
        return filled_with(self._initial_accumulator_value)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        return {"epsilon": math.convert_to_tensor(self.epsilon, dtype), "neg_lr_t": -rate}

import warnings
from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import Algorithm, filled_with
from optcompat._backend import math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class FtrlRule(Rule):
    name = "Ftrl"
    shrinks: bool

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        rate, l1, power = c["lr_t"], c["l1_regularization_strength"], -c["learning_rate_power"]
        total = s["accumulator"] + math.square(g)
        if self.shrinks:
            g = g + 2 * c["l2_shrinkage_regularization_strength"] * w
        scale = math.power(total, power)
        linear = s["linear"] + g - (scale - math.power(s["accumulator"], power)) / rate * w
        beyond_l1 = (math.clip(linear, -l1, l1) - linear) / (scale / rate + 2 * c["l2_with_beta"])
        w = math.where(math.abs(linear) > l1, beyond_l1, math.zeros_like(w))
        return w, {"accumulator": total, "linear": linear}


@register
class Ftrl(Algorithm):
    """Follow the regularized leader (McMahan et al., 2013), with p = -learning_rate_power.

        n = accumulator + g^2
        linear = linear + g + 2 * l2_shrinkage * w - (n^p - accumulator^p) / lr * w
        w = (clip(linear, -l1, l1) - linear) / ((beta + n^p) / lr + 2 * l2)
        accumulator = n

    Rows absent from a sparse gradient keep their weights and their slots.
    """

    _hyper_names = (
        "learning_rate_power",
        "l1_regularization_strength",
        "l2_regularization_strength",
        "beta",
    )
    _setting_names = ("_initial_accumulator_value", "_l2_shrinkage_regularization_strength")
    _slots_by_variable = True

    def __init__(
        self,
        learning_rate: Any = 0.001,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        name: str = "Ftrl",
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if kwargs.pop("lr", None) is not None:
            warnings.warn(
                "Ftrl ignores `lr`, as it did in Keras 2. Pass `learning_rate` to set the rate.",
                stacklevel=2,
            )
        l1, l2 = l1_regularization_strength, l2_regularization_strength
        shrinkage = l2_shrinkage_regularization_strength
        for argument, value in {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1,
            "l2_regularization_strength": l2,
            "l2_shrinkage_regularization_strength": shrinkage,
        }.items():
            if not callable(value) and value < 0:
                raise ValueError(f"`{argument}` needs to be positive or zero, not {value}.")
        if not callable(learning_rate_power) and learning_rate_power > 0:
            raise ValueError(
                f"`learning_rate_power` needs to be negative or zero, not {learning_rate_power}."
            )
        hypers = zip(Ftrl._hyper_names, (learning_rate_power, l1, l2, beta), strict=True)
        super().__init__(name, kwargs, learning_rate, **dict(hypers))
        self._initial_accumulator_value = initial_accumulator_value
        self._l2_shrinkage_regularization_strength = shrinkage

    def _update_rule(self) -> FtrlRule:
        shrinks = bool(self._l2_shrinkage_regularization_strength > 0)
        return FtrlRule(("accumulator", "linear"), AbsentRows.FROZEN, shrinks)

    def _slot_initializer(self, slot_name: str) -> Any:
        start = self._initial_accumulator_value if slot_name == "accumulator" else 0.0
        return filled_with(start)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        c = {name: self._hyper_tensor(name, dtype) for name in self._hyper_names}
        c["l2_with_beta"] = c["l2_regularization_strength"] + c["beta"] / (2 * rate)
        shrinkage = math.cast(self._l2_shrinkage_regularization_strength, dtype)
        return {**c, "l2_shrinkage_regularization_strength": shrinkage}

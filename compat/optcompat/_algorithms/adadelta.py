from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import WithoutSavedCount, epsilon_or_default
from optcompat._backend import math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class AdadeltaRule(Rule):
    name = "Adadelta"
    reads_weights = False

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        rho, epsilon = c["rho"], c["epsilon"]
        gradients = rho * s["accum_grad"] + (1 - rho) * math.square(g)
        delta = math.sqrt(s["accum_var"] + epsilon) / math.sqrt(gradients + epsilon) * g
        deltas = rho * s["accum_var"] + (1 - rho) * math.square(delta)
        return w - c["lr_t"] * delta, {"accum_grad": gradients, "accum_var": deltas}


@register
class Adadelta(WithoutSavedCount):
    """Adadelta (Zeiler, 2012).

        accum_grad = rho * accum_grad + (1 - rho) * g^2
        delta = sqrt(accum_var + epsilon) / sqrt(accum_grad + epsilon) * g
        accum_var = rho * accum_var + (1 - rho) * delta^2
        w = w - lr * delta

    Rows absent from a sparse gradient keep their weights and their slots.
    """

    _hyper_names = ("rho",)
    _setting_names = ("epsilon",)

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.95,
        epsilon: float | None = 1e-7,
        name: str = "Adadelta",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, rho=rho)
        self.epsilon = epsilon_or_default(epsilon)

    def _update_rule(self) -> AdadeltaRule:
        return AdadeltaRule(("accum_grad", "accum_var"), AbsentRows.FROZEN)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        epsilon = math.convert_to_tensor(self.epsilon, dtype)
        return {"rho": self._hyper_tensor("rho", dtype), "epsilon": epsilon}

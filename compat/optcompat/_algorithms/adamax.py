from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import Moments
from optcompat._backend import math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class AdamaxRule(Rule):
    name = "Adamax"
    reads_weights = False

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        m = c["beta_1_t"] * s["m"] + c["one_minus_beta_1_t"] * g
        v = math.maximum(c["beta_2_t"] * s["v"], math.abs(g))
        return w + c["neg_scaled_lr"] * (m / (v + c["epsilon"])), {"m": m, "v": v}


@register
class Adamax(Moments):
    """Adam with the infinity norm (Kingma and Ba, 2015, section 7).

        m = beta_1 * m + (1 - beta_1) * g
        v = max(beta_2 * v, |g|)
        w = w - lr / (1 - beta_1^t) * m / (v + epsilon)

    Rows absent from a sparse gradient keep their weights and their slots.
    """

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-7,
        name: str = "Adamax",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, beta_1=beta_1, beta_2=beta_2, epsilon=epsilon)

    def _update_rule(self) -> AdamaxRule:
        return AdamaxRule(("m", "v"), AbsentRows.FROZEN)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        c = super()._step_coefficients(dtype, rate)
        return {**c, "neg_scaled_lr": -rate / (1 - c["beta_1_power"])}

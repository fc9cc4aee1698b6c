from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optcompat._algorithms.base import Moments, moments
from optcompat._backend import engine, math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class AdamRule(Rule):
    name = "Adam"
    reads_weights = False

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        s = engine.settled(moments(c, g, s))
        return w - c["lr"] * s["m"] / (math.sqrt(s.get("vhat", s["v"])) + c["epsilon"]), s


@register
class Adam(Moments):
    """Adam (Kingma and Ba, 2015), and AMSGrad (Reddi et al., 2018).

        m = beta_1 * m + (1 - beta_1) * g
        v = beta_2 * v + (1 - beta_2) * g^2         with amsgrad, vhat = max(vhat, v) is used below
        w = w - lr * sqrt(1 - beta_2^t) / (1 - beta_1^t) * m / (sqrt(v) + epsilon)

    Rows absent from a sparse gradient see a zero gradient, and move on with their momentum.
    """

    _setting_names = ("epsilon", "amsgrad")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-7,
        amsgrad: bool = False,
        name: str = "Adam",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, beta_1=beta_1, beta_2=beta_2, epsilon=epsilon)
        self.amsgrad = amsgrad

    def _update_rule(self) -> AdamRule:
        return AdamRule(("m", "v", "vhat") if self.amsgrad else ("m", "v"), AbsentRows.COAST)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        c = super()._step_coefficients(dtype, rate)
        return {**c, "lr": rate * (math.sqrt(1 - c["beta_2_power"]) / (1 - c["beta_1_power"]))}

    def _from_older_weights(self, weights: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        # Standalone Keras kept a stand-in for each vhat even without amsgrad.
        own = len(self.weights)
        return weights[:own] if len(weights) == own + (own - 1) // 2 else weights

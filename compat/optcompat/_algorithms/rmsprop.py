from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import WithoutSavedCount, epsilon_or_default, uses_momentum
from optcompat._backend import engine, math
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class RMSpropRule(Rule):
    name = "RMSprop"
    reads_weights = False
    epsilon_inside_root: bool

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        new = {"rms": c["rho"] * s["rms"] + c["one_minus_rho"] * math.square(g)}
        if "mg" in s:
            new["mg"] = c["rho"] * s["mg"] + c["one_minus_rho"] * g
        new = dict(engine.settled(new))
        spread = new["rms"] - math.square(new["mg"]) if "mg" in s else new["rms"]
        if self.epsilon_inside_root:
            step = c["lr_t"] * g / math.sqrt(spread + c["epsilon"])
        else:
            step = c["lr_t"] * g / (math.sqrt(spread) + c["epsilon"])
        if "momentum" in s:
            step = new["momentum"] = c["momentum"] * s["momentum"] + step
        return w - step, new


@register
class RMSprop(WithoutSavedCount):
    """RMSprop (Hinton, 2012), and its centered form (Graves, 2013).

        rms = rho * rms + (1 - rho) * g^2
        mg = rho * mg + (1 - rho) * g       if centered; then v = rms - mg^2, else v = rms

        without momentum:   w = w - lr * g / (sqrt(v) + epsilon)
        with momentum:      m = momentum * m + lr * g / sqrt(v + epsilon),  w = w - m

    Rows absent from a sparse gradient keep their weights. Their slots decay without momentum, and
    stay as they are with it.
    """

    _hyper_names = ("rho", "momentum")
    _setting_names = ("epsilon", "centered")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        rho: Any = 0.9,
        momentum: Any = 0.0,
        epsilon: float | None = 1e-7,
        centered: bool = False,
        name: str = "RMSprop",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, rho=rho, momentum=momentum)
        self._momentum = uses_momentum(momentum)
        self.epsilon = epsilon_or_default(epsilon)
        self.centered = centered

    def _update_rule(self) -> RMSpropRule:
        is_kept = {"rms": True, "momentum": self._momentum, "mg": self.centered}
        slots = tuple(name for name, kept in is_kept.items() if kept)
        absent = AbsentRows.FROZEN if self._momentum else AbsentRows.DECAY
        return RMSpropRule(slots, absent, epsilon_inside_root=self._momentum)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        rho = self._hyper_tensor("rho", dtype)
        return {
            "rho": rho,
            "one_minus_rho": 1 - rho,
            "momentum": self._hyper_tensor("momentum", dtype),
            "epsilon": math.convert_to_tensor(self.epsilon, dtype),
            "neg_lr_t": -rate,
        }

from dataclasses import dataclass
from typing import Any, Self

from optcompat._algorithms.addons.common import register, schedule_from_config, step_decay
from optcompat._algorithms.base import Moments, moments
from optcompat._backend import engine, math
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors


@dataclass(frozen=True)
class RectifiedAdamRule(Rule):
    name = "RectifiedAdam"
    decays: bool

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        s = engine.settled(moments(c, g, s))
        mean = s["m"] * c["m_correction"]
        root = math.sqrt(s.get("vhat", s["v"]) * c["v_correction"])
        update = math.where(c["rectifies"], c["r_t"] * mean / (root + c["epsilon"]), mean)
        return w - c["lr_t"] * (update + c["wd_t"] * w if self.decays else update), s


@register
class RectifiedAdam(Moments):
    """Adam with a rectified variance (Liu et al., 2020), with Adam's m and v.

        n = 2 / (1 - beta_2) - 1,   n(t) = n - 2 * t * beta_2^t / (1 - beta_2^t)
        r = sqrt((n(t) - 4) / (n - 4) * (n(t) - 2) / (n - 2) * n / n(t))
        update = m / (1 - beta_1^t)
        update = update * r / (sqrt(v / (1 - beta_2^t)) + epsilon)      if n(t) >= sma_threshold
        w = w - lr * (update + weight_decay * w)

    With `total_steps`, the rate rises from 0 during the first `warmup_proportion` of them, and then
    falls linearly to `min_lr`. Rows absent from a sparse gradient keep their weights while their
    slots decay.
    """

    _hyper_names = (
        *("beta_1", "beta_2", "weight_decay", "sma_threshold"),
        *("total_steps", "warmup_proportion", "min_lr"),
    )
    _setting_names = ("epsilon", "amsgrad")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-7,
        weight_decay: Any = 0.0,
        amsgrad: bool = False,
        sma_threshold: Any = 5.0,
        total_steps: int = 0,
        warmup_proportion: Any = 0.1,
        min_lr: Any = 0.0,
        name: str = "RectifiedAdam",
        **kwargs: Any,
    ) -> None:
        decay, steps = schedule_from_config(weight_decay), float(total_steps)
        values = (beta_1, beta_2, decay, sma_threshold, steps, warmup_proportion, min_lr)
        hypers = dict(zip(RectifiedAdam._hyper_names, values, strict=True))
        super().__init__(
            name, kwargs, schedule_from_config(learning_rate), epsilon=epsilon, **hypers
        )
        self.amsgrad = amsgrad
        self._has_weight_decay = not isinstance(decay, int | float) or decay != 0
        self._initial_total_steps = total_steps

    def _update_rule(self) -> RectifiedAdamRule:
        slots = ("m", "v", "vhat") if self.amsgrad else ("m", "v")
        return RectifiedAdamRule(slots, AbsentRows.DECAY, self._has_weight_decay)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        c = super()._step_coefficients(dtype, rate)
        step = math.cast(self.iterations + 1, dtype)
        c["m_correction"] = 1 / (1 - c["beta_1_power"])
        c["v_correction"] = 1 / (1 - c["beta_2_power"])
        limit = 2 / c["one_minus_beta_2_t"] - 1
        length = limit - 2 * step * c["beta_2_power"] * c["v_correction"]
        c["rectifies"] = length >= self._hyper_tensor("sma_threshold", dtype)
        length = math.where(c["rectifies"], length, limit)  # Or the unused root would be NaN.
        c["r_t"] = math.sqrt(
            (length - 4) / (limit - 4) * (length - 2) / (limit - 2) * limit / length
        )
        c["wd_t"] = math.convert_to_tensor(step_decay(self, dtype))
        if self._initial_total_steps > 0:
            c["lr_t"] = self._warmed_up(rate, step, dtype)
        return c

    def _warmed_up(self, rate: Tensor, step: Tensor, dtype: Any) -> Tensor:
        total = self._hyper_tensor("total_steps", dtype)
        rising = total * self._hyper_tensor("warmup_proportion", dtype)
        falling = math.maximum(total - rising, 1)
        slope = (self._hyper_tensor("min_lr", dtype) - rate) / falling
        late = rate + slope * math.minimum(step - rising, falling)
        return math.where(step <= rising, rate * (step / rising), late)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return {**config, "total_steps": int(config["total_steps"])}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        decay = schedule_from_config(config.get("weight_decay", 0.0), custom_objects)
        return super().from_config({**config, "weight_decay": decay}, custom_objects)

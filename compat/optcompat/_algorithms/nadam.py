import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from optcompat._algorithms.base import Moments, moments
from optcompat._backend import engine, math
from optcompat._by_identity import is_among
from optcompat._core.hyperparameters import Schedule
from optcompat._registry import register
from optcompat._rule import AbsentRows, ApplyState, Rule, Tensor, Tensors, Variable


@dataclass(frozen=True)
class NadamRule(Rule):
    name = "Nadam"
    reads_weights = False

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        s = engine.settled(moments(c, g, s))
        ahead = c["gradient_share"] * g + c["momentum_share"] * s["m"]
        step = ahead / (math.sqrt(s["v"] * c["v_correction"]) + c["epsilon"])
        return w - c["lr_t"] * step, s


def shares(c: Tensors, product: Tensor) -> dict[str, Tensor]:
    """The coefficients that depend on the momentum product."""
    rest_now, rest_next = 1 - product, 1 - product * c["m_t_1"]
    return {
        "one_minus_m_schedule_new": rest_now,
        "one_minus_m_schedule_next": rest_next,
        "gradient_share": c["one_minus_m_t"] / rest_now,
        "momentum_share": c["m_t_1"] / rest_next,
    }


@register
class Nadam(Moments):
    """Adam with Nesterov momentum and a momentum schedule (Dozat, 2016).

        mu(t) = beta_1 * (1 - 0.96^(schedule_decay * t) / 2)
        P = mu(1) * ... * mu(t)                     kept in `momentum_cache`
        m = beta_1 * m + (1 - beta_1) * g
        v = beta_2 * v + (1 - beta_2) * g^2
        ahead = (1 - mu(t)) * g / (1 - P) + mu(t + 1) * m / (1 - P * mu(t + 1))
        w = w - lr * ahead / (sqrt(v / (1 - beta_2^t)) + epsilon)

    `schedule_decay` is a keyword, 0.004 by default; the config calls it `decay`. The rate itself
    does not decay. Rows absent from a sparse gradient keep their weights while their slots decay.
    """

    _m_cache: Variable = None
    _m_cache_read: Tensor = None

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-7,
        name: str = "Nadam",
        **kwargs: Any,
    ) -> None:
        if kwargs.get("decay"):
            warnings.warn("Nadam ignores `decay`, as it did in Keras 2.", stacklevel=2)
        kwargs["decay"] = kwargs.pop("schedule_decay", 0.004)
        self._check_rate(kwargs.get("lr", learning_rate))
        super().__init__(name, kwargs, learning_rate, beta_1=beta_1, beta_2=beta_2, epsilon=epsilon)

    def _check_rate(self, rate: Any) -> None:
        if isinstance(rate, Schedule):
            raise ValueError(
                "The legacy Nadam does not support a LearningRateSchedule. Give it a number, "
                "and change that with the LearningRateScheduler callback."
            )

    def _update_rule(self) -> NadamRule:
        return NadamRule(("m", "v"), AbsentRows.DECAY)

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        if self._m_cache is None and var_list:
            self._m_cache = self._add_scalar("momentum_cache", 1, var_list[0].dtype)
            # After the step count, which an optimizer inside a wrapper does not list.
            position = 1 if is_among(self._iterations, self._weights) else 0
            self._weights.insert(position, self._m_cache)
        super()._create_slots(var_list)

    def _step_rate(self, dtype: Any) -> Tensor:
        return self._scheduled_lr(dtype)

    def _mu(self, ahead: int, dtype: Any) -> Tensor:
        step = math.cast(self.iterations + ahead, dtype)
        warm_up = math.power(math.cast(0.96, dtype), self._initial_decay * step)
        return self._hyper_tensor("beta_1", dtype) * (1 - 0.5 * warm_up)

    def _prepare(self, var_list: Sequence[Variable]) -> ApplyState:
        # Read once: `_prepare_local` may run many times a step, and must not advance it again.
        before = self._m_cache_read = math.convert_to_tensor(self._m_cache) * 1
        apply_state = super()._prepare(var_list)
        product = before * self._factor_of_step(self._m_cache.dtype)
        engine.update_each(lambda cache, value: cache.assign(value), [(self._m_cache, product)])
        self._m_cache_read = before  # Another replica may have run in between.
        return apply_state

    def _factor_of_step(self, dtype: Any) -> Tensor:
        """What this step multiplies the momentum product by."""
        return self._mu(1, dtype)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        c = super()._step_coefficients(dtype, rate)
        now, following = self._mu(1, dtype), self._mu(2, dtype)
        product = math.cast(self._m_cache_read, dtype) * now
        c["m_t"], c["m_t_1"], c["one_minus_m_t"], c["neg_lr_t"] = now, following, 1 - now, -rate
        c["v_t_prime_denominator"] = 1 - c["beta_2_power"]
        c["v_correction"] = 1 / c["v_t_prime_denominator"]
        return c | shares(c, product)

    def _copyable(self) -> dict[str, Any]:
        return {**super()._copyable(), "_m_cache_read": None}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        if "decay" in config:
            config.setdefault("schedule_decay", config.pop("decay"))
        return super().from_config(config, custom_objects)

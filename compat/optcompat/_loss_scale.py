"""The legacy mixed-precision wrapper."""

import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import keras
import numpy as np

from optcompat._backend import engine, math
from optcompat._core import gradients, subclasses
from optcompat._core.extras import OPTIONS
from optcompat._core.optimizer import Optimizer
from optcompat._core.variables import shapes_match
from optcompat._lookup import Keras3Optimizer, deserialize, serialize
from optcompat._registry import register
from optcompat._rule import Pairs, Tensor, Variable

_Keras3Wrapper = keras.optimizers.LossScaleOptimizer
_SHARED_WITH_INNER = (
    *("learning_rate", "iterations", "clipvalue", "clipnorm", "global_clipnorm", "weights"),
    *("get_slot", "get_slot_names", "add_slot", "_create_all_weights", "_get_hyper", "_set_hyper"),
    *("_decayed_lr", "exclude_from_weight_decay", "finalize_variable_values", *OPTIONS),
)


class _ScaledByKeras(threading.local):
    """The wrappers whose `scale_loss` has run in this replica's thread, with no step yet."""

    def __init__(self) -> None:
        self.ids: set[int] = set()


_scaled_by_keras = _ScaledByKeras()


@dataclass(frozen=True)
class _DynamicScale:
    current_loss_scale: Variable
    good_steps: Variable


def _of_inner(name: str) -> Any:
    return property(
        lambda self: getattr(self._optimizer, name),
        lambda self, value: setattr(self._optimizer, name, value),
    )


@register
class LossScaleOptimizer(engine.Wrapper, Optimizer, _Keras3Wrapper):  # type: ignore[misc,valid-type]
    """Scales the loss, so that float16 gradients do not underflow.

    In a custom loop, take gradients of `get_scaled_loss(loss)` and pass them through
    `get_unscaled_gradients`; `fit()` and `minimize` do both. A dynamic scale halves, and the step
    is skipped, when a gradient is not finite; it doubles after `dynamic_growth_steps` good steps.

    It derives from Keras 3's wrapper only so that `compile()` does not wrap it a second time.
    """

    _HAS_AGGREGATE_GRAD = True
    _has_scaled = _has_unscaled = False

    def __new__(cls, inner_optimizer: Any = None, *args: Any, **kwargs: Any) -> Any:
        if cls is LossScaleOptimizer and _is_stock(inner_optimizer):
            return _Keras3Wrapper(inner_optimizer, *args, **kwargs)
        return super().__new__(cls)

    def __init__(
        self,
        inner_optimizer: Optimizer,
        dynamic: bool = True,
        initial_scale: float | None = None,
        dynamic_growth_steps: int | None = None,
    ) -> None:
        if not isinstance(inner_optimizer, Optimizer) or isinstance(
            inner_optimizer, _Keras3Wrapper
        ):
            raise TypeError(
                f"`inner_optimizer` must be an optimizer that is not yet wrapped, not "
                f"{inner_optimizer!r}."
            )
        if not isinstance(dynamic, bool):
            raise TypeError(
                f"`dynamic` must be a bool, not {dynamic!r}. For a fixed scale, pass "
                "`dynamic=False, initial_scale=...`."
            )
        if not dynamic and (initial_scale is None or dynamic_growth_steps is not None):
            raise ValueError(
                "`dynamic=False` needs `initial_scale`, and no `dynamic_growth_steps`."
            )
        Optimizer.__init__(self, "LossScaleOptimizer")
        self.initial_scale = float(2**15 if initial_scale is None else initial_scale)
        self.dynamic_growth_steps = int(dynamic_growth_steps or 2000) if dynamic else None
        self._loss_scale: Any = self.initial_scale
        if dynamic:
            self._loss_scale = _DynamicScale(
                self._add_scalar("current_loss_scale", self.initial_scale),
                self._add_scalar("good_steps", 0, engine.COUNTER_DTYPE),
            )
        self._share_checkpoint_with(inner_optimizer, "loss_scale", **self._named)
        self._optimizer = inner_optimizer

    def _track(self, name: str, value: Any) -> None:
        """The scale is checkpointed as a child of the inner optimizer."""

    def __getattr__(self, name: str) -> Any:
        if "_optimizer" in self.__dict__ and not name.startswith("__"):
            return getattr(self._optimizer, name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        inner = self.__dict__.get("_optimizer")
        if inner is None:
            self.__dict__[name] = value
        elif name == "lr" or (name in inner._hyper and not hasattr(type(self), name)):
            setattr(inner, name, value)
        else:
            object.__setattr__(self, name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._optimizer._hyper]

    @property
    def inner_optimizer(self) -> Optimizer:
        return self._optimizer

    @property
    def dynamic(self) -> bool:
        return isinstance(self._loss_scale, _DynamicScale)

    @property
    def loss_scale(self) -> Tensor:
        scale = self._loss_scale.current_loss_scale if self.dynamic else self._loss_scale
        return math.convert_to_tensor(scale) * 1

    @property
    def dynamic_counter(self) -> Variable:
        return self._loss_scale.good_steps if self.dynamic else None

    def _state(self) -> list[Variable]:
        return [*self._optimizer._state(), *self._named.values()]

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        # The values of `variables` end in the scale's, which those of `weights` do not have.
        scale, rest = list(self._named.values()), len(weights) - len(self._named)
        inner = self._optimizer
        with_scale = len(weights) >= len(self._state()) and shapes_match(weights[rest:], scale)
        inner.set_weights(weights[:rest] if with_scale else weights)
        for variable, value in zip(scale, weights[rest:] if with_scale else (), strict=False):
            engine.assign(variable, value)

    def get_scaled_loss(self, loss: Any) -> Any:
        self._has_scaled = True
        if callable(loss):
            return lambda: self.get_scaled_loss(loss())
        return loss * math.cast(self.loss_scale, loss.dtype)

    def get_unscaled_gradients(self, grads: Iterable[Tensor]) -> list[Tensor]:
        self._has_unscaled = True
        factor = 1 / self.loss_scale
        return [None if grad is None else engine.scaled(grad, factor) for grad in grads]

    def _unscaled(self, pairs: Pairs) -> Pairs:
        unscaled = self.get_unscaled_gradients(gradient for gradient, _ in pairs)
        return [
            (given if gradients.is_overwritten(variable) else gradient, variable)
            for gradient, (given, variable) in zip(unscaled, pairs, strict=True)
        ]

    def get_gradients(self, loss: Tensor, params: Any) -> Sequence[Tensor]:
        scaled = self._optimizer.get_gradients(self.get_scaled_loss(loss), params)
        return self.get_unscaled_gradients(scaled)

    def compute_gradients(self, loss: Any, var_list: Any, tape: Any = None) -> Pairs:
        return self._compute_gradients(loss, var_list, tape=tape)

    def _compute_gradients(
        self, loss: Any, var_list: Any, grad_loss: Tensor = None, tape: Any = None
    ) -> Pairs:
        tape, loss, variables = engine.record_loss(loss, var_list, tape, self.get_scaled_loss)
        return self._unscaled(self._optimizer._compute_gradients(loss, variables, grad_loss, tape))

    def scale_loss(self, loss: Tensor) -> Tensor:
        """Keras 3's way: the step that follows gets scaled gradients, and unscales them itself."""
        subclasses.check_trainable_by_fit(type(self._optimizer))
        _scaled_by_keras.ids.add(id(self))
        return self.get_scaled_loss(self._optimizer._transformed_loss(loss))

    def apply(
        self, grads: Sequence[Tensor], trainable_variables: Sequence[Variable] | None = None
    ) -> None:
        _scaled_by_keras.ids.add(id(self))
        self._has_scaled = True
        Optimizer.apply(self, grads, trainable_variables)

    def _make_state(self, variables: Sequence[Variable]) -> None:
        self._optimizer._build_for_step(variables)
        self._optimizer._note_variables(variables)
        self._optimizer._make_state(variables)
        self.built = True

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        name: str | None = None,
        experimental_aggregate_gradients: bool = True,
        skip_gradients_aggregation: bool = False,
    ) -> Any:
        """Take a step on unscaled gradients, unless one of them is not finite."""
        pairs = gradients.native_pairs(grads_and_vars)
        if id(self) in _scaled_by_keras.ids:
            _scaled_by_keras.ids.remove(id(self))
            pairs = self._unscaled(pairs)
        if not (self._has_scaled and self._has_unscaled):
            warnings.warn(
                "LossScaleOptimizer is given gradients without both of its steps, so they are "
                "probably wrong or have underflowed. Take them of `get_scaled_loss(loss)`, and "
                "pass them through `get_unscaled_gradients`.",
                stacklevel=2,
            )
        self._note_variables([variable for _, variable in pairs])
        pairs = gradients.without_missing(pairs)
        self._make_state([variable for _, variable in pairs])
        engine.check_context(aggregate=False)
        aggregate = experimental_aggregate_gradients and not skip_gradients_aggregation
        return engine.in_order(lambda pairs: self._process_and_step(pairs, name, aggregate), pairs)

    def _process_and_step(self, pairs: Pairs, name: str | None, aggregate: bool) -> Any:
        inner = self._optimizer
        if aggregate:
            pairs = inner._aggregate_gradients(inner._transform_unaggregated_gradients(pairs))
        summed, variables = [gradient for gradient, _ in pairs], [v for _, v in pairs]

        def step(summed: Sequence[Tensor]) -> None:
            inner._apply_summed(list(zip(summed, variables, strict=True)), name)

        if self.dynamic and pairs:
            finite = engine.all_finite(summed)
            engine.run_if(finite, step, summed, lambda: inner._state() + variables)
            with engine.updating():
                self._adjust(finite)
        else:
            step(summed)
        return math.convert_to_tensor(self.iterations)

    def _adjust(self, finite: Tensor) -> None:
        scale, count = self.loss_scale, math.convert_to_tensor(self.dynamic_counter) + 1
        grows = finite & (count >= self.dynamic_growth_steps)
        kept = math.where(grows & math.isfinite(scale * 2), scale * 2, scale)
        changes = [
            (
                self._loss_scale.current_loss_scale,
                math.where(finite, kept, math.maximum(scale / 2, 1.0)),
            ),
            (self.dynamic_counter, math.where(finite & ~grows, count, math.zeros_like(count))),
        ]
        if not self._optimizer._keras3.options.gradient_accumulation_steps:
            # A skipped step is counted, as in Keras 2.
            skipped = math.cast(~finite, self.iterations.dtype)
            changes.append((self.iterations, math.convert_to_tensor(self.iterations) + skipped))
        engine.update_each(lambda variable, value: variable.assign(value), changes)

    def get_config(self) -> dict[str, Any]:
        return {
            "inner_optimizer": serialize(self._optimizer),
            "dynamic": self.dynamic,
            "initial_scale": self.initial_scale,
            "dynamic_growth_steps": self.dynamic_growth_steps,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        config = dict(config)
        if "loss_scale" in config:  # The experimental wrapper, up to TensorFlow 2.3.
            config.update(_from_early_scale(config.pop("loss_scale")["config"]))
        inner = config.pop("optimizer", None) or config.pop("inner_optimizer")
        if isinstance(inner, dict):
            inner = deserialize(inner, custom_objects)
        return cls(inner, **config)


for _name in _SHARED_WITH_INNER:
    setattr(LossScaleOptimizer, _name, _of_inner(_name))


def _from_early_scale(scale: dict[str, Any]) -> dict[str, Any]:
    if "loss_scale_value" in scale:
        return {"dynamic": False, "initial_scale": scale["loss_scale_value"]}
    if scale.get("multiplier", 2) != 2:
        raise ValueError(
            f"This loss scale's multiplier is {scale['multiplier']}, but LossScaleOptimizer only "
            "doubles and halves. Set it to 2 in the config."
        )
    steps = scale["increment_period"]
    return {"initial_scale": scale["initial_loss_scale"], "dynamic_growth_steps": steps}


def _is_stock(optimizer: Any) -> bool:
    return isinstance(optimizer, Keras3Optimizer) and not isinstance(optimizer, Optimizer)

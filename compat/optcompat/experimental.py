"""The optimizers of tf.keras 2.11 to 2.15, and Keras 2's DTensor optimizers (`mesh=`).

They have the interface of `optcompat.Optimizer`, and the maths that Keras 3 inherited from them,
except that repeated rows of a sparse gradient are summed first, as they were in Keras 2.
"""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

import keras

from optcatalog.eras import TF215
from optcompat import _algorithms
from optcompat._algorithms.base import Algorithm
from optcompat._arguments import bind_arguments
from optcompat._backend import math
from optcompat._core import gradients
from optcompat._core.hyperparameters import Schedule
from optcompat._lookup import Lookup
from optcompat._rule import AbsentRows, Pairs, Tensor, Variable

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Nadam",
    "RMSprop",
    "deserialize",
    "get",
]

_SHARED_POSITIONAL = (
    "weight_decay",
    "clipnorm",
    "clipvalue",
    "global_clipnorm",
    "use_ema",
    "ema_momentum",
    "ema_overwrite_frequency",
    "jit_compile",
    "name",
)


def _register(cls: Any) -> Any:
    cls._signature = cls.__name__
    name = f"experimental.{cls.__name__}"
    return keras.saving.register_keras_serializable("optcompat", name)(cls)


class _Experimental(Algorithm):
    _era = TF215
    _signature: str
    """The class's name in the catalog."""

    def __init__(self, *args: Any, mesh: Any = None, **kwargs: Any) -> None:
        own = TF215.classes[self._signature].positional
        order = (*own, *(name for name in _SHARED_POSITIONAL if name not in own))
        kwargs = bind_arguments(self._signature, order, args, kwargs)
        if kwargs.pop("lr", None) is not None:
            warnings.warn(
                "`lr` is ignored, as it was in tf.keras 2.11 to 2.15. "
                "Pass `learning_rate` to set the rate.",
                stacklevel=2,
            )
        for refused in ("decay", "schedule_decay", "gradient_aggregator", "gradient_transformers"):
            if refused in kwargs:
                raise ValueError(
                    f"The optimizers of tf.keras 2.11 and later do not take `{refused}`. "
                    "Use the legacy class of the same name."
                )
        for unused in ("gradients_clip_option", "ema_option", "is_legacy_optimizer"):
            kwargs.pop(unused, None)
        self.jit_compile = kwargs.pop("jit_compile", True)  # Kept for the config alone.
        self._mesh = mesh
        super().__init__(**self._legacy_arguments(kwargs))
        self._keras3.average_starts_at_first_update = False

    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return kwargs

    def _update_rule(self) -> Any:
        rule: Any = super()._update_rule()
        changes: dict[str, Any] = {}
        if hasattr(rule, "epsilon_inside_root"):
            changes["epsilon_inside_root"] = True
        if rule.slots and rule.name != "Adagrad":  # Else a zero gradient changes nothing.
            changes["absent_rows"] = AbsentRows.COAST
        return dataclasses.replace(rule, **changes)

    def _check_sparse_variable(self, variable: Variable) -> None:
        """A constraint is allowed."""

    def _transform_gradients(self, grads_and_vars: Pairs) -> Pairs:
        for option in ("clipnorm", "global_clipnorm", "clipvalue"):
            if limit := getattr(self, option):  # Only the first that is set, and 0 is no limit.
                return gradients.clip(option, limit, grads_and_vars)
        return grads_and_vars

    def _scheduled_lr(self, dtype: Any) -> Tensor:
        rate = self._get_hyper("learning_rate", dtype)
        return math.cast(rate(self.iterations), dtype) if isinstance(rate, Schedule) else rate

    @property  # type: ignore[misc]  # `__setattr__` does the setting.
    def learning_rate(self) -> Any:
        """The current rate, also under a schedule."""
        rate = self._get_hyper("learning_rate")
        return self._scheduled_lr("float32") if isinstance(rate, Schedule) else rate

    lr = learning_rate

    def apply_gradients(  # type: ignore[override]
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        name: str | None = None,
        skip_gradients_aggregation: bool = False,
        experimental_aggregate_gradients: bool = True,
    ) -> Any:
        aggregate = experimental_aggregate_gradients and not skip_gradients_aggregation
        return super().apply_gradients(grads_and_vars, name, aggregate)

    def aggregate_gradients(self, grads_and_vars: Iterable[tuple[Any, Any]]) -> Pairs:
        return self._aggregate_gradients(gradients.native_pairs(grads_and_vars))

    def compute_gradients(self, loss: Any, var_list: Any, tape: Any = None) -> Pairs:
        return self._compute_gradients(loss, var_list, tape=tape)

    def minimize(self, loss: Any, var_list: Any, tape: Any = None) -> Any:  # type: ignore[override]
        return self.apply_gradients(self.compute_gradients(loss, var_list, tape))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["decay"]
        return {**config, "jit_compile": self.jit_compile}


@_register
class SGD(_Experimental, _algorithms.SGD):
    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        kwargs.pop("amsgrad", None)  # The DTensor class took it, to no effect.
        return kwargs


@_register
class RMSprop(_Experimental, _algorithms.RMSprop):
    pass


@_register
class Adam(_Experimental, _algorithms.Adam):
    _slots_by_variable = True


@_register
class AdamW(Adam):
    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {"weight_decay": 0.004, "name": "AdamW", **kwargs}


@_register
class Adamax(_Experimental, _algorithms.Adamax):
    _slots_by_variable = True


@_register
class Nadam(_Experimental, _algorithms.Nadam):
    _slots_by_variable = True

    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**kwargs, "schedule_decay": 1.0}

    def _check_rate(self, rate: Any) -> None:
        """A schedule is allowed."""


@_register
class Adagrad(_Experimental, _algorithms.Adagrad):
    pass


@_register
class Adadelta(_Experimental, _algorithms.Adadelta):
    _slots_by_variable = True


@_register
class Ftrl(_Experimental, _algorithms.Ftrl):
    pass


_LOOKUP = Lookup(
    TF215,
    {c.__name__: c for c in (SGD, RMSprop, Adam, AdamW, Adamax, Nadam, Adagrad, Adadelta, Ftrl)},
)
get, deserialize = _LOOKUP.get, _LOOKUP.deserialize

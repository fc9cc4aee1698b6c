"""The metrics, and the members of metrics, that Keras 3 removed."""

from collections.abc import Iterable
from typing import Any

import keras
from keras import ops

from optcompat._registry import register


def cosine_proximity(y_true: Any, y_pred: Any, axis: int = -1) -> Any:
    return -keras.losses.cosine_similarity(y_true, y_pred, axis)


def reset_states(metric: Any) -> None:
    """A subclass's own `reset_states` may call this through `super()`, so it skips that one."""
    defined = (vars(cls).get("reset_state") for cls in type(metric).__mro__)
    next(reset for reset in defined if reset and reset is not by_reset_states)(metric)


def by_reset_states(metric: Any) -> None:
    """The `reset_state` of a class that has only `reset_states`."""
    metric.reset_states()


def weights(metric: Any) -> list[keras.Variable]:
    return list(metric.variables)


def get_weights(metric: Any) -> list[Any]:
    return [variable.numpy() for variable in metric.variables]


def set_weights(metric: Any, weights: Iterable[Any]) -> None:
    for variable, value in zip(metric.variables, weights, strict=True):
        variable.assign(value)


def merge_state(metric: Any, metrics: Iterable[Any]) -> None:
    for other in metrics:
        for total, part in zip(metric.variables, other.variables, strict=True):
            total.assign_add(part)


@register
class MeanRelativeError(keras.metrics.Mean):
    """The mean of `|y_true - y_pred| / normalizer`, with 0 where the normalizer is 0."""

    def __init__(self, normalizer: Any, name: str | None = None, dtype: Any = None) -> None:
        super().__init__(name=name or "mean_relative_error", dtype=dtype)
        self.normalizer = ops.cast(normalizer, self.dtype)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        y_true, y_pred = (ops.squeeze(ops.cast(y, self.dtype)) for y in (y_true, y_pred))
        errors = ops.divide_no_nan(ops.abs(y_true - y_pred), ops.squeeze(self.normalizer))
        super().update_state(errors, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"normalizer": ops.convert_to_numpy(self.normalizer).tolist()}


@register
class MeanTensor(keras.metrics.Metric):
    """The weighted mean of each element. Without `shape`, the first values fix it."""

    def __init__(self, name: str = "mean_tensor", dtype: Any = None, shape: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)
        if shape is not None:
            self._make_sums(shape)

    def _make_sums(self, shape: Any) -> None:
        self.total, self.count = (
            self.add_variable(tuple(shape), "zeros", name=name) for name in ("total", "count")
        )

    def update_state(self, values: Any, sample_weight: Any = None) -> None:
        values = ops.cast(values, self.dtype)
        if not self.variables:
            self._make_sums(values.shape)
        weights = ops.cast(1 if sample_weight is None else sample_weight, self.dtype)
        self.total.assign_add(values * weights)
        self.count.assign_add(ops.ones_like(values) * weights)

    def result(self) -> Any:
        return ops.divide_no_nan(self.total, self.count)

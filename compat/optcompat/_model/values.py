"""How Keras 2 got from a target and a prediction to one number."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from optcompat._backend import ON_TENSORFLOW
from optcompat._keras import get_keras_mask


class BatchMean(keras.metrics.Mean):
    """A mean over batches that also keeps the last batch's value, for standalone Keras's logs."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name)
        self.latest = self.add_variable((), "zeros", name="latest", aggregation="mean")

    def update_state(self, values: Any, sample_weight: Any = None) -> None:
        value = ops.mean(ops.cast(values, self.dtype))
        self.latest.assign(value)
        super().update_state(value, sample_weight)


def rank(tensor: Any) -> int:
    return len(tensor.shape)


def batch_size(tensor: Any) -> Any:
    return ops.shape(tensor)[0] if rank(tensor) else 1


def as_target(y_true: Any, y_pred: Any, *, like_output: bool) -> Any:
    """Standalone Keras fed every target in its output's type. tf.keras left integers alone."""
    y_true = ops.convert_to_tensor(y_true, sparse=False)
    if rank(y_true) == 1 and (like_output or rank(y_pred) == 2):
        y_true = ops.expand_dims(y_true, -1)
    floats = all(keras.backend.is_float_dtype(one.dtype) for one in (y_true, y_pred))
    return ops.cast(y_true, y_pred.dtype) if like_output or floats else y_true


def squeezed(y_true: Any, y_pred: Any) -> tuple[Any, Any]:
    """tf.keras dropped a last axis of size 1 that only one of two tensors had."""
    if not (ops.is_tensor(y_true) and ops.is_tensor(y_pred)):
        return y_true, y_pred
    if rank(y_pred) == rank(y_true) + 1 and y_pred.shape[-1] == 1:
        return y_true, ops.squeeze(y_pred, -1)
    if rank(y_true) == rank(y_pred) + 1 and y_true.shape[-1] == 1:
        return ops.squeeze(y_true, -1), y_pred
    return y_true, y_pred


def aligned(weights: Any, values: Any) -> Any:
    """The weights in the values' type, with their first axes on the values' first axes."""
    weights = ops.cast(weights, values.dtype)
    if rank(weights) == rank(values) + 1 and weights.shape[-1] == 1:
        return ops.squeeze(weights, -1)
    while 0 < rank(weights) < rank(values):
        weights = ops.expand_dims(weights, -1)
    return weights


def with_mask(weights: Any, tensor: Any) -> Any:
    """The weights, with zeros where the tensor is masked."""
    mask = get_keras_mask(tensor)
    if mask is None:
        return weights
    mask = ops.cast(mask, keras.config.floatx())
    return mask if weights is None else mask * aligned(weights, mask)


def as_floats(values: Any) -> Any:
    values = values if ops.is_tensor(values) else ops.convert_to_tensor(values)
    is_float = keras.backend.is_float_dtype(values.dtype)
    return values if is_float else ops.cast(values, keras.config.floatx())


def keras22_mean(values: Any, y_pred: Any, weights: Any) -> Any:
    """Up to Keras 2.2, neither masked steps nor samples of weight zero counted in a mean."""
    values = as_floats(values)
    if (mask := get_keras_mask(y_pred)) is not None:
        mask = ops.cast(mask, values.dtype)
        values = ops.divide_no_nan(values * mask, ops.mean(mask))
    if weights is not None:
        counted = ops.mean(ops.cast(ops.not_equal(weights, 0), values.dtype))
        values = ops.divide_no_nan(values * aligned(weights, values), counted)
    return ops.mean(values)


def call_with_autograph(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """tf.keras ran losses and metrics through AutoGraph, so they could use `if` on a tensor."""
    if not ON_TENSORFLOW:
        return function(*args, **kwargs)
    import tensorflow as tf

    try:
        return function(*args, **kwargs)
    except tf.errors.OperatorNotAllowedInGraphError:
        return with_autograph(function)(*args, **kwargs)


def with_autograph(function: Callable[..., Any]) -> Any:
    """The function as AutoGraph converts it, which Keras 3's steps have switched off."""
    import tensorflow as tf

    from optcompat._keras import ag_ctx

    enabled = ag_ctx.ControlStatusCtx(ag_ctx.Status.ENABLED)
    return tf.__internal__.autograph.tf_convert(function, enabled)


def replicas() -> int:
    if not ON_TENSORFLOW:
        return 1
    import tensorflow as tf

    return int(tf.distribute.get_strategy().num_replicas_in_sync)

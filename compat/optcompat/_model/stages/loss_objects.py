"""How a loss or a metric matches its arguments' shapes, and weighs and reduces its values."""

from typing import Any

import keras
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    LossFunctionWrapper,
    get_keras_mask,
    losses_module,
    reduce_weighted_values,
)
from optcompat._layers.losses import Keras2Loss
from optcompat._model import values


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.losses.Loss, "__call__")
    def reduce(stock: Stock, loss: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if isinstance(loss, Keras2Loss) or isinstance(y_pred, keras.KerasTensor):
            return stock(loss, y_true, y_pred, sample_weight)
        # Keras 3 would cast the targets to floats, though a loss may use them as indices.
        result = values.call_with_autograph(loss.call, y_true, y_pred)
        if result.shape[:1] == (0,) and loss.reduction not in (None, "none"):
            return ops.sum(result)
        mask = get_keras_mask(result)
        result = values.as_floats(result)
        if era.has(Trait.LOSS_READS_MASK) and (given := get_keras_mask(y_pred)) is not None:
            mask = given if mask is None else mask & given
        if sample_weight is not None:
            sample_weight = values.aligned(sample_weight, result)
        return reduce_weighted_values(result, sample_weight, mask, loss.reduction, result.dtype)

    def call(loss: Any, y_true: Any, y_pred: Any) -> Any:
        pair = (
            (y_true, y_pred)
            if era.has(Trait.TARGETS_LIKE_OUTPUTS)
            else values.squeezed(y_true, y_pred)
        )
        return values.call_with_autograph(loss.fn, *pair, **loss._fn_kwargs)

    def update_state(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        pair = values.squeezed(ops.cast(y_true, metric.dtype), ops.cast(y_pred, metric.dtype))
        result = values.call_with_autograph(metric._fn, *pair, **metric._fn_kwargs)
        sample_weight = values.with_mask(sample_weight, result)
        result = ops.cast(result, metric.dtype)
        # Each element counts once. Keras 3 counts samples, whose lengths may vary by batch.
        if sample_weight is not None:
            sample_weight = values.aligned(sample_weight, result) * ops.ones_like(result)
            result = ops.broadcast_to(result, ops.shape(sample_weight))
            sample_weight = ops.reshape(sample_weight, (-1,))
        keras.metrics.Mean.update_state(metric, ops.reshape(result, (-1,)), sample_weight)

    patches.replace(LossFunctionWrapper, call=call)
    patches.replace(keras.metrics.MeanMetricWrapper, update_state=update_state)
    # The functions broadcast shapes (n,) and (n, 1) to (n, n). Only the objects matched them.
    patches.replace(losses_module, squeeze_or_expand_to_same_rank=lambda a, b, **_: (a, b))

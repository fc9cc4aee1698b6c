"""Layers, losses and metrics take ragged tensors."""

import functools
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat._graph import ragged
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    LossFunctionWrapper,
    any_symbolic_tensors,
    reduce_weighted_values,
)
from optcompat._keras3_code import is_keras3_module, is_users
from optcompat._layers.function_call import FunctionCall
from optcompat._model import values

_CALLING_OTHERS = (keras.layers.Lambda, keras.Model, FunctionCall)


def install(patches: Patches, era: Era) -> None:
    patches.wrap(keras.Operation, "__call__")(_call)
    patches.wrap(keras.losses.Loss, "__call__")(_loss)
    metrics = keras.metrics
    for cls in (metrics.MeanMetricWrapper, metrics.AUC, metrics.Precision, metrics.Recall):
        patches.wrap(cls, "update_state")(_update_state)


def _call(stock: Stock, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(layer, keras.Layer) or not ragged.has_ragged((args, kwargs)):
        return stock(layer, *args, **kwargs)
    rule = ragged.rule_for(layer)
    call = functools.partial(rule, layer, layer.call) if rule else layer.call
    if not any_symbolic_tensors(args, kwargs):
        return call(*args, **kwargs) if rule else stock(layer, *args, **kwargs)
    with Patches() as patches:
        if rule or is_users(layer) or isinstance(layer, _CALLING_OTHERS):
            spec = functools.partial(ragged.output_spec, call)
            patches.set_item(vars(layer), "compute_output_spec", spec)
        return stock(layer, *args, **kwargs)


def _loss(stock: Stock, loss: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
    if not any(isinstance(one, tf.RaggedTensor) for one in (y_true, y_pred)):
        return stock(loss, y_true, y_pred, sample_weight)
    if isinstance(loss, LossFunctionWrapper) and is_keras3_module(loss.fn.__module__):
        found = ragged.losses(loss.call, y_true, y_pred)
    else:
        found = loss.call(y_true, y_pred)
    flat, weights = ragged.flat(found, sample_weight)
    weights = None if weights is None else values.aligned(weights, flat)
    total = reduce_weighted_values(flat, weights, None, loss.reduction, flat.dtype)
    is_unreduced = isinstance(found, tf.RaggedTensor) and loss.reduction in (None, "none")
    return found.with_flat_values(total) if is_unreduced else total


def _update_state(
    stock: Stock, metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    """Each step of a row counts as one sample."""
    if isinstance(y_true, tf.RaggedTensor) and isinstance(y_pred, tf.RaggedTensor):
        y_pred, sample_weight = ragged.flat(y_pred, sample_weight)
        y_true, y_pred = (
            one[:, None] if one.shape.rank == 1 else one for one in (y_true.flat_values, y_pred)
        )
    return stock(metric, y_true, y_pred, sample_weight)

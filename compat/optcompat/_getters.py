"""Weights that a layer makes through a `getter`, as libraries for quantization do."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from optcompat._held import adopt, as_weight
from optcompat._keras import BaseDepthwiseConv
from optcompat._keras.scopes import outside_any_call
from optcompat._shims.internals import make_variable


def add_weight(
    layer: keras.Layer,
    shape: Any = None,
    initializer: Any = None,
    dtype: Any = None,
    trainable: bool = True,
    autocast: bool = True,
    regularizer: Any = None,
    constraint: Any = None,
    aggregation: str = "none",
    name: str | None = None,
    getter: Callable[..., tf.Variable] = make_variable,
) -> keras.Variable:
    """The weight's value is what the getter returns, which may wrap a `tf.Variable`."""
    dtype = tf.as_dtype(dtype or layer.variable_dtype)
    if initializer is None:
        initializer = "glorot_uniform" if dtype.is_floating else "zeros"
    if name == "kernel" and isinstance(layer, BaseDepthwiseConv):
        name = "depthwise_kernel"
    with outside_any_call(), tf.init_scope(), layer._open_name_scope():
        variable = layer._add_variable_with_custom_getter(
            name=name,
            shape=tf.TensorShape(() if shape is None else shape),
            getter=getter,
            overwrite=True,
            initializer=keras.initializers.get(initializer),
            dtype=dtype,
            constraint=keras.constraints.get(constraint),
            trainable=trainable,
            aggregation=tf.VariableAggregation[aggregation.upper()],
        )
        weight = as_weight(variable)
    if name:
        layer._delete_tracking(name)  # A checkpoint gets it through the layer's attribute.
    weight._autocast = autocast
    weight.regularizer = keras.regularizers.get(regularizer)
    adopt(layer, weight, trainable)
    return weight

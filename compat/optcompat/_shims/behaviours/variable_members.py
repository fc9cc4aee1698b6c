"""A model's variables have the members of `tf.Variable`, and TensorFlow's tools take them."""

import functools
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat._backend import engine
from optcompat._graph.tensors import DTypeName
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

_MEMBERS = (
    "_as_graph_element",
    "_in_graph_mode",
    "_unique_id",
    "device",
    "experimental_ref",
    "gather_nd",
    "initializer",
    "op",
    "read_value",
    "ref",
    "scatter_add",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
    "sparse_read",
)


def install(patches: Patches, era: Era) -> None:
    variable = keras.Variable
    patches.wrap(variable, "dtype")(lambda stock, v: DTypeName(stock(v)))
    patches.set(
        variable,
        get_shape=lambda v: tf.TensorShape(v.shape),  # While a model is built, it has no value.
        **{name: property(functools.partial(_member, name)) for name in _MEMBERS},
    )

    if not hasattr(tf.Variable, "ndim"):  # Keras 3's functions ask what `K.variable` makes for it.
        patches.set(tf.Variable, ndim=property(lambda v: v.shape.rank))

    for name in ("assign", "assign_add", "assign_sub"):
        patches.wrap(variable, name)(functools.partial(_assign, name))

    def on_natives(stock: Stock, tool: Any, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = tf.nest.map_structure(engine.native, (args, kwargs))
        return stock(tool, *args, **kwargs)

    average = tf.train.ExponentialMovingAverage
    for name in ("average", "average_name", "variables_to_restore"):
        patches.wrap(average, name)(on_natives)
    patches.wrap(tf.GradientTape, "watch")(on_natives)

    @patches.wrap(average, "apply")
    def apply(stock: Stock, ema: Any, var_list: Any = None) -> Any:
        """`model.variables` now has the states of random layers too, which have no average."""
        if var_list is not None:
            var_list = [engine.native(v) for v in var_list if v.dtype != "uint32"]
        return stock(ema, var_list)


def _assign(method: str, stock: Stock, variable: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`use_locking`, `name` and `read_value` change no value."""
    value = args[0] if args else kwargs.get("value", kwargs.get("delta"))
    if tf.compat.v1.executing_eagerly_outside_functions():
        return stock(variable, value)
    # A session must run the op, and Keras 3 returns only the value.
    return getattr(engine.native(variable), method)(tf.cast(value, variable.dtype))


def _member(name: str, variable: Any) -> Any:
    if variable._value is None:
        raise AttributeError(name)
    return getattr(engine.native(variable), name)

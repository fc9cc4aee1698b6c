"""A symbolic tensor has the members of a `tf.Tensor`, such as `get_shape` and `set_shape`."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from optcompat._graph import calls
from optcompat._graph.tensors import DTypeName, symbolic_in
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._shapes import Shape


def install(patches: Patches) -> None:
    tensor = keras.KerasTensor
    patches.wrap(tensor, "shape")(lambda stock, x: Shape(stock(x)))
    patches.wrap(tensor, "dtype")(lambda stock, x: DTypeName(stock(x)))

    def set_shape(x: Any, known: Any) -> None:
        x._shape = tuple(tf.TensorShape(tuple(x.shape)).merge_with(known))

    def unstack(x: Any) -> Iterator[Any]:
        if not x.shape or x.shape[0] is None:
            raise TypeError(f"Cannot iterate over a symbolic tensor of shape {x.shape}.")
        return (x[index] for index in range(x.shape[0]))

    patches.set(
        tensor,
        _keras_shape=property(lambda x: tuple(x.shape), set_shape),
        get_shape=lambda x: tf.TensorShape(tuple(x.shape)),
        set_shape=set_shape,
        ref=lambda x: x,
        __iter__=unstack,
        __array_priority__=100,  # So that `array * tensor` is left to the tensor.
    )

    @patches.wrap(tensor, "__getitem__")
    def getitem(stock: Stock, x: Any, key: Any) -> Any:
        if symbolic_in(key):
            return calls.call("tf.__operators__.getitem", tf.__operators__.getitem, (x, key), {})
        return stock(x, key)

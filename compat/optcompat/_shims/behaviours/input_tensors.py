"""`Input(tensor=...)`. In a graph the model read that tensor, and was fed only its other inputs.

With eager execution, the tensor only gave the input its shape and type.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import tree

from optcatalog.eras import Era
from optcompat._graph.evaluation import Pass
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import any_symbolic_tensors
from optcompat._keras.nodes import node_of
from optcompat._model import unfed
from optcompat._model.outputs import graph_of
from optcompat._phase import state


def install(patches: Patches, era: Era) -> None:
    patches.wrap(keras.layers.InputLayer, "__init__")(_init)
    patches.wrap(keras.Layer, "__call__")(_call)


def _init(stock: Stock, layer: keras.layers.InputLayer, *args: Any, **kwargs: Any) -> None:
    tensor = kwargs.get("input_tensor")
    is_symbolic = isinstance(tensor, keras.KerasTensor)
    if tensor is None or (is_symbolic and not (state.graph_mode and node_of(tensor))):
        return stock(layer, *args, **kwargs)
    shape, dtype = tuple(tensor.shape), keras.backend.standardize_dtype(tensor.dtype)
    stock(layer, batch_shape=shape, dtype=dtype, name=kwargs.get("name"))
    if state.graph_mode:
        setattr(layer.output, unfed.SOURCE, tensor)


def _call(stock: Stock, model: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(model, keras.Model) and args and not any_symbolic_tensors(args):
        fed, others = unfed.inputs_of(model)
        given = [x for x in tree.flatten(args[0]) if not unfed.is_nothing(x)] if others else []
        if others and len(given) == len(fed):
            pairs = zip(fed, given, strict=True)
            known = Pass(kwargs.get("training"), {id(x): tf.cast(y, x.dtype) for x, y in pairs})
            args = (known.evaluate(graph_of(model)._inputs_struct), *args[1:])
    return stock(model, *args, **kwargs)

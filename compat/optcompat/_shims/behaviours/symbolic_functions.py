"""TensorFlow's and the backend's functions take a model's symbolic tensors."""

import functools
import inspect
import operator
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.util import dispatch, tf_export

from optcatalog.eras import Era
from optcompat._graph import calls
from optcompat._graph.tensors import DTypeName, Shape, symbolic_in
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional
from optcompat._shims.modules import submodules


class _Dispatcher(dispatch.GlobalOpDispatcher):
    """TensorFlow asks this when a function fails on an argument that it does not know."""

    def handle(self, op: Any, args: Any, kwargs: Any) -> Any:
        if not symbolic_in((args, kwargs)):
            return self.NOT_SUPPORTED
        name = tf_export.get_canonical_name_for_symbol(op, add_prefix_to_v1_names=True)
        return calls.call(f"tf.{name or op.__name__}", op, args, kwargs)


def install(patches: Patches, era: Era) -> None:
    patches.prepend(dispatch._GLOBAL_DISPATCHERS, _Dispatcher())
    for module in submodules("backend"):
        functions = {n: f for n, f in vars(module).items() if inspect.isfunction(f)}
        patches.set(module, **calls.accepting_symbolic(functions))

    @patches.wrap(keras.losses.Loss, "__call__")
    def call_loss(stock: Any, loss: Any, *args: Any, **kwargs: Any) -> Any:
        """Its mean needs the size of the batch, which a symbolic tensor does not have."""
        if not symbolic_in((args, kwargs)):
            return stock(loss, *args, **kwargs)
        return calls.call(f"loss.{loss.name}", operator.call, (loss, *args), kwargs)

    _give_old_members(patches)
    _keep_sequential_tensors(patches)


def _give_old_members(patches: Patches) -> None:
    tensor = keras.KerasTensor
    shape, dtype = tensor.shape, tensor.dtype

    def set_shape(x: Any, known: Any) -> None:
        x._shape = tuple(tf.TensorShape(tuple(x.shape)).merge_with(known))

    def unstack(x: Any) -> Iterator[Any]:
        if not x.shape or x.shape[0] is None:
            raise TypeError(f"Cannot iterate over a symbolic tensor of shape {x.shape}.")
        return (x[index] for index in range(x.shape[0]))

    patches.set(
        tensor,
        shape=shape.getter(lambda x: Shape(shape.fget(x))),
        dtype=dtype.getter(lambda x: DTypeName(dtype.fget(x))),
        _keras_shape=property(shape.fget, set_shape),
        get_shape=lambda x: tf.TensorShape(tuple(x.shape)),
        set_shape=set_shape,
        ref=lambda x: x,
        __iter__=unstack,
        __array_priority__=100,  # So that `array * tensor` is left to the tensor.
    )

    @patches.wrap(tensor, "__getitem__")
    def getitem(stock: Any, x: Any, key: Any) -> Any:
        if symbolic_in(key):
            return calls.call("tf.__operators__.getitem", tf.__operators__.getitem, (x, key), {})
        return stock(x, key)


def _keep_sequential_tensors(patches: Patches) -> None:
    """Keras 3 calls every layer anew at each `add`, so that `model.output` does not follow from
    `model.layers[0].output`, and there is no gradient between them."""

    stock = keras.Sequential.build

    @functools.wraps(stock)
    def build(model: Any, input_shape: Any = None) -> None:
        first, *layers = model._layers or [None]
        if not isinstance(first, keras.layers.InputLayer) or first.batch_shape != input_shape:
            return stock(model, input_shape)
        x = first.output
        for layer in layers:
            earlier = [
                n for n in layer._inbound_nodes if n.arguments._single_positional_tensor is x
            ]
            if earlier and len(earlier[-1].outputs) == 1:
                x = earlier[-1].outputs[0]
                continue
            try:
                x = layer(x)
            except (NotImplementedError, TypeError):  # Keras has its own answer to both.
                return stock(model, input_shape)
        model._functional = Functional(first.output, x)

    def own(name: str) -> property:
        inherited = getattr(keras.Layer, name)
        return property(
            lambda model: (
                getattr(model._functional, name) if model._functional else inherited.fget(model)
            )
        )

    patches.set(keras.Sequential, build=build, input=own("input"), output=own("output"))

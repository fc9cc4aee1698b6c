"""What Keras 2 gave to a layer of the user's, and what it let that layer do."""

import functools
import inspect
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat import _foreign_layers, _structures
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import CallSpec, compute_output_spec, is_default
from optcompat._keras import layer as layer_module
from optcompat._keras.scopes import outside_any_call, training_scope
from optcompat._keras3_code import is_keras3_module, is_users
from optcompat._shapes import Shape, map_shapes

if ON_TENSORFLOW:
    import tensorflow as tf


def install(patches: Patches, era: Era) -> None:
    _allow_late_state(patches)
    _infer_shapes(patches, era)
    if not era.has(Trait.SHAPES_AS_TUPLES):
        _pass_tensor_shapes(patches)
    if era.has(Trait.GRAPH_MODE):  # A graph's variable was true, as in `if self.bias:`, or raised.
        patches.replace(keras.Variable, __bool__=lambda variable: True)

    @patches.wrap(keras.Operation, "__call__")
    def call(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        """With several inputs and no mask, Keras 3 passes `[None, None]` for None."""
        if not is_users(layer):
            return stock(layer, *args, **kwargs)
        if "mask" in kwargs and all(m is None for m in keras.tree.flatten(kwargs["mask"])):
            kwargs["mask"] = None
        outputs = stock(layer, *args, **kwargs)
        _structures.learn(outputs)
        return outputs


def _allow_late_state(patches: Patches) -> None:
    @patches.wrap(keras.Layer, "_lock_state")
    def lock(stock: Stock, layer: keras.Layer) -> None:
        if not is_users(layer):
            stock(layer)

    @patches.wrap(keras.Layer, "_maybe_build")
    def maybe_build(stock: Stock, layer: keras.Layer, *args: Any) -> None:
        """`build` ran outside any trace, so it could make a `tf.Variable` or read a weight."""
        _foreign_layers.refuse_inside_their_call(layer)
        if args and not isinstance(args[0], CallSpec):  # A library's call, with the inputs.
            args = (CallSpec(layer._call_signature, layer._call_context_args, args, {}),)
        if layer.built or not (ON_TENSORFLOW and is_users(layer)) or is_default(layer.build):
            return stock(layer, *args)
        with outside_any_call(), tf.init_scope():
            stock(layer, *args)
        vars(layer)["_build_shapes_dict"] = _plain(layer._build_shapes_dict)


def _infer_shapes(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Layer, "compute_output_spec")
    def output_spec(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        """tf.keras traced the call, so a wrong `compute_output_shape` went unnoticed."""
        if isinstance(layer, keras.layers.Lambda):
            declared = layer._output_shape is not None
            if isinstance(layer._output_shape, list) and era.has(Trait.DECLARED_OUTPUT_SHAPES):
                layer._output_shape = tuple(layer._output_shape)
        elif is_users(layer):
            declared = not is_default(layer.compute_output_shape)
        else:
            return stock(layer, *args, **kwargs)
        if declared and era.has(Trait.DECLARED_OUTPUT_SHAPES):
            return stock(layer, *args, **kwargs)
        try:
            return compute_output_spec(
                lambda *args, **kwargs: _structures.as_tensors(layer.call(*args, **kwargs)),
                *args,
                **kwargs,
            )
        except Exception:
            if not declared:
                raise
        return stock(layer, *args, **kwargs)  # A call that only works eagerly.

    @patches.wrap(keras.Layer, "compute_output_shape")
    def output_shape(stock: Stock, layer: keras.Layer, input_shape: Any) -> Any:
        """What `TimeDistributed` and a subclass's `super()` call."""
        if era.has(Trait.DECLARED_OUTPUT_SHAPES):
            return input_shape
        inputs = keras.tree.map_shape_structure(keras.KerasTensor, _plain(input_shape))
        with training_scope(None):
            return keras.tree.map_structure(lambda x: x.shape, compute_output_spec(layer, inputs))


def _pass_tensor_shapes(patches: Patches) -> None:
    @patches.wrap(layer_module, "update_shapes_dict_for_target_fn")
    def shapes_for(stock: Stock, target_fn: Any, *args: Any, **kwargs: Any) -> Any:
        return _for_method(target_fn, stock(target_fn, *args, **kwargs))

    @patches.wrap(keras.Layer, "build_from_config")
    def build_from_config(stock: Stock, layer: keras.Layer, config: Any) -> None:
        stock(layer, _for_method(layer.build, config))
        vars(layer)["_build_shapes_dict"] = _plain(layer._build_shapes_dict)


def _for_method(method: Any, shapes: Any) -> Any:
    """The shapes as `tf.TensorShape`s, if the user wrote the method that gets them."""
    if not shapes or is_keras3_module(method.__module__):
        return shapes
    layer = inspect.unwrap(method, stop=inspect.ismethod).__self__
    # A built-in `build`, which the user's may call, needs a tuple.
    inherits = any(
        "build" in vars(cls) and is_keras3_module(cls.__module__) and cls not in _BASES
        for cls in type(layer).__mro__
    )
    convert = tf.TensorShape if ON_TENSORFLOW and not inherits else Shape
    return {name: map_shapes(convert, shape) for name, shape in shapes.items()}


_BASES = (keras.Layer, keras.Model, keras.layers.Wrapper)


_plain = functools.partial(map_shapes, tuple)

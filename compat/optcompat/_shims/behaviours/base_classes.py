"""What Keras 2's `Layer` let a subclass do, and Keras 3's trips over."""

import contextlib
import inspect
import itertools
from functools import partialmethod
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    CallSpec,
    KerasAutoTrackable,
    TrackedDict,
    TrackedList,
    TrackedSet,
    get_global_attribute,
    keras_deps,
)
from optcompat._keras3_code import is_keras3_module, is_users
from optcompat._shapes import Shape, map_shapes
from optcompat._shims.internals import call_context


def install(patches: Patches, era: Era) -> None:
    layer = keras.Layer
    patches.wrap(layer, "__new__")(_new)
    patches.wrap(KerasAutoTrackable, "__setattr__")(_set_attribute)
    patches.wrap(CallSpec, "__init__")(_take_mixed_structures)
    patches.wrap(layer, "_open_name_scope")(_open_name_scope)
    patches.wrap(layer, "_set_save_spec")(_set_save_spec)
    patches.replace(layer, call=_identity)
    # TensorFlow hands out what Keras 2 had registered there.
    patches.replace(keras_deps, _KERAS_CALL_CONTEXT_FUNCTION=call_context)
    for tracked, plain in ((TrackedList, list), (TrackedDict, dict), (TrackedSet, set)):
        patches.set(tracked, __reduce_ex__=partialmethod(_without_tracker, plain))
    patches.replace_setter(layer, "path", lambda one, path: one.__dict__.update(_own_path=path))
    patches.wrap(layer, "path")(lambda stock, one: vars(one).get("_own_path", stock(one)))
    built_in = {base for cls in vars(keras.layers).values() for base in getattr(cls, "__mro__", ())}
    for cls in (cls for cls in built_in | {keras.Sequential} if layer in cls.__mro__[1:]):
        if "compute_output_shape" in vars(cls):
            patches.wrap(cls, "compute_output_shape")(_give_tensor_shapes)


def _without_tracker(container: Any, plain: type, protocol: int) -> tuple[type, tuple[Any]]:
    """A copy of a list in a config would otherwise take along the layer that holds the list."""
    return plain, (plain(container),)


def _trace_its_own_call(cls: type[keras.Layer]) -> None:
    """A built-in layer's rule for its outputs says nothing about a subclass's own `call`."""
    is_built_in = is_keras3_module(cls.compute_output_spec.__module__)
    has_own_call = not is_keras3_module(cls.call.__module__)
    if is_built_in and has_own_call and not issubclass(cls, keras.Model | keras.layers.RNN):
        owner = next(base for base in cls.__mro__ if "compute_output_spec" in vars(base))
        if owner not in (cls, keras.Layer):
            cls.compute_output_spec = _spec_by_tracing


def _spec_by_tracing(layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
    return keras.Layer.compute_output_spec(layer, *args, **kwargs)


def _identity(layer: keras.Layer, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    return inputs


def _new(stock: Stock, cls: type[keras.Layer], /, *args: Any, **kwargs: Any) -> keras.Layer:
    """Keras 3 reads a constructor both with and without its decorators, and needs them to agree."""
    _name_the_first_argument(cls.call)
    _trace_its_own_call(cls)
    init = cls.__init__
    is_unread = inspect.isfunction(init) and "__signature__" not in vars(init)
    if is_unread and (hasattr(init, "__wrapped__") or not init.__code__.co_argcount):
        signature = inspect.signature(init)
        parameters = list(signature.parameters.values())
        if parameters and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL:
            parameters.insert(0, inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY))
        vars(init)["__signature__"] = signature.replace(parameters=parameters)
    return stock(cls, *args, **kwargs)


def _name_the_first_argument(call: Any) -> None:
    """Keras 3's Sequential refuses a layer with `call(self, *args, **kwargs)`."""
    code = getattr(call, "__code__", None)
    if code and code.co_argcount == 1 and code.co_flags & inspect.CO_VARARGS and not vars(call):
        this, *others = inspect.signature(call).parameters.values()
        inputs = inspect.Parameter("inputs", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        call.__signature__ = inspect.Signature([this, inputs, *others])


def _set_attribute(stock: Stock, layer: object, name: str, value: Any) -> None:
    """Keras 3 reads an attribute before it sets it, and a property may raise until it is set."""
    if isinstance(getattr(type(layer), name, None), property) and is_users(layer):
        object.__setattr__(layer, name, value)
    else:
        stock(layer, name, value)


def _take_mixed_structures(stock: Stock, spec: Any, *parts: Any) -> None:
    """Keras 3 refuses an argument such as `[x, 2]`, or a tensor beside a flag in `**kwargs`."""
    *before, args, kwargs = parts
    given = dict(kwargs)
    try:
        stock(spec, *parts)
    except ValueError:
        is_tensor = lambda x: isinstance(x, keras.KerasTensor) or tf.is_tensor(x)  # noqa: E731
        bound = before[0].bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            if keras.tree.is_nested(value) and any(map(is_tensor, keras.tree.flatten(value))):
                only_tensors = keras.tree.map_structure(
                    lambda x: x if is_tensor(x) else None, value
                )
                bound.arguments[name] = only_tensors
        stock(spec, *before, bound.args, dict(bound.kwargs))
        whole = before[0].bind(*args, **kwargs).arguments
        for name in spec.nested_tensor_argument_names:  # Keras 3.10 asks each item for its shape.
            spec.tensor_arguments_dict[name] = keras.tree.map_structure(
                lambda x: x if x is None or is_tensor(x) else keras.KerasTensor(()), whole[name]
            )
        spec.arguments_dict.update(whole)
        spec.user_arguments_dict.update({k: v for k, v in given.items() if k not in kwargs} | whole)


def _open_name_scope(stock: Stock, layer: keras.Layer) -> Any:
    """Keras 2's `build` opened no scope, so libraries write `with tf.name_scope(layer.name)` around
    it. Pretrained weights are found by the resulting names, which must not hold it twice."""
    scope = stock(layer)
    if not vars(layer).get("_called", True):
        by_keras = [entry.name for entry in get_global_attribute("name_scope_stack") or ()]
        by_all = tf.get_current_name_scope().split("/")
        if _repeats_at_end(by_all, layer.name) > _repeats_at_end(by_keras, layer.name):
            scope._tf_name_scope = contextlib.nullcontext()
    return scope


def _repeats_at_end(names: list[str], name: str) -> int:
    return len(list(itertools.takewhile(name.__eq__, reversed(names))))


def _set_save_spec(
    stock: Stock, layer: keras.Layer, inputs: Any, args: Any = None, kwargs: Any = None
) -> None:
    """Keras 3's own fails without `kwargs`, and on the specs that Keras 2 took for tensors."""

    def spec_of(x: Any) -> Any:
        return x if isinstance(x, tf.TypeSpec) else tf.TensorSpec((None, *x.shape[1:]), x.dtype)

    if layer._saved_model_inputs_spec is None:
        spec = tf.nest.map_structure(spec_of, inputs)
        vars(layer).update(_saved_model_inputs_spec=spec, _saved_model_arg_spec=([spec], {}))


def _give_tensor_shapes(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
    """Keras 3's own code passes tuples and needs tuples. Those have `as_list` and the like too."""
    if args and any(isinstance(x, tf.TensorShape) for x in tf.nest.flatten(args[0])):
        shapes = stock(layer, map_shapes(tuple, args[0]), *args[1:], **kwargs)
        return map_shapes(tf.TensorShape, shapes)
    shape = stock(layer, *args, **kwargs)
    is_one = type(shape) is tuple and all(size is None or isinstance(size, int) for size in shape)
    return Shape(shape) if is_one else shape

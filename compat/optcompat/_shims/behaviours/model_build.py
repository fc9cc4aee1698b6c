"""`build(input_shape)` makes a subclassed model's weights, by tracing its `call`."""

import contextlib
import functools
import inspect
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._keras import compute_output_spec
from optcompat._keras.scopes import training_scope


def install(patches: Patches, era: Era) -> None:
    @functools.wraps(keras.Layer.build)  # With the mark by which Keras knows its default.
    def build(model: Any, input_shape: Any) -> None:
        if not all(layer.built for layer in model._flatten_layers(include_self=False)):
            # Keras calls this too, with the first of any number of arguments. Where the trace
            # fails, its own `build` warns that weights are missing.
            with contextlib.suppress(Exception):
                _trace(model, input_shape)
        keras.Layer.build(model, input_shape)

    patches.replace(keras.Model, build=build)


def _trace(model: Any, input_shape: Any) -> None:
    training = model._call_signature.parameters.get("training")
    flags = {"training": False} if training and training.default is inspect.Parameter.empty else {}
    with training_scope(False):
        compute_output_spec(model.call, _inputs(input_shape, model.compute_dtype), **flags)


def _inputs(shape: Any, dtype: str) -> Any:
    if isinstance(shape, dict):
        return {key: _inputs(inner, dtype) for key, inner in shape.items()}
    if all(size is None or hasattr(size, "__index__") for size in shape):
        return keras.KerasTensor(tuple(shape), dtype)
    return [_inputs(inner, dtype) for inner in shape]

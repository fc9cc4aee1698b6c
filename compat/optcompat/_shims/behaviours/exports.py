"""SavedModel, TFLite and ONNX files keep the names and the order of inputs and outputs."""

import importlib
from importlib.util import find_spec
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat import _serving
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

_FROZEN_SAVING = "tensorflow.python.keras.saving"


def install(patches: Patches, era: Era) -> None:
    patches.set(keras.Model, _maybe_build=_remember_first_inputs)
    patches.wrap(keras.Sequential, "add")(_add)
    patches.wrap(keras.Sequential, "build")(_build)
    for module in {tf.saved_model, tf.compat.v1.saved_model, tf.compat.v2.saved_model}:
        patches.wrap(module, "save")(_save)
    patches.wrap(tf.lite.TFLiteConverter, "from_keras_model")(_converter)
    if find_spec("tf2onnx"):  # Its `from_keras` traces the model with this function of Keras 2.
        importlib.import_module(_FROZEN_SAVING)
        patches.module(f"{_FROZEN_SAVING}.saving_utils", {"trace_model_call": _trace_model_call})


def _lacks_input(model: keras.Sequential) -> bool:
    return not any(isinstance(layer, keras.layers.InputLayer) for layer in model._layers[:1])


def _remember_first_inputs(model: keras.Model, call_spec: Any) -> None:
    is_late = _lacks_input(model) if isinstance(model, keras.Sequential) else True
    if is_late and not isinstance(model, keras.Function):
        _serving.remember_inputs(model, call_spec.first_arg)
    super(keras.Model, model)._maybe_build(call_spec)


def _input_of(first: keras.Layer, batch_shape: Any, dtype: str | None) -> keras.Layer:
    """A Sequential model without an `Input` names its input after its first layer."""
    return keras.layers.InputLayer(batch_shape=batch_shape, dtype=dtype, name=f"{first.name}_input")


def _add(stock: Stock, model: keras.Sequential, layer: Any, *args: Any, **kwargs: Any) -> None:
    if not model._layers and (shape := getattr(layer, "_input_shape_arg", None)) is not None:
        stock(model, _input_of(layer, (None, *shape), None))
    stock(model, layer, *args, **kwargs)


def _build(stock: Stock, model: keras.Sequential, input_shape: Any = None) -> None:
    is_flat = isinstance(input_shape, tuple | list | tf.TensorShape) and all(
        size is None or isinstance(size, int) for size in input_shape
    )
    if model._layers and is_flat and _lacks_input(model):
        first = model._layers[0]
        model._layers = [_input_of(first, tuple(input_shape), first.compute_dtype), *model._layers]
    stock(model, input_shape)


def _save(
    stock: Stock, obj: Any, export_dir: Any, signatures: Any = None, options: Any = None
) -> None:
    if isinstance(obj, keras.Model):
        obj = _serving.servable(obj, with_signature=signatures is None)
    stock(obj, export_dir, signatures, options)


def _converter(stock: Stock, cls: type, model: Any) -> Any:
    """The converter exports a Keras 3 model under new names, and anything else as it is."""
    return stock(cls, _serving.for_inference(model) if isinstance(model, keras.Model) else model)


def _trace_model_call(model: keras.Model, input_signature: Any = None) -> Any:
    """tf2onnx looks each output up under its entry in `model.output_names`."""
    specs = input_signature or [_serving.input_specs(model)]

    @tf.function(input_signature=specs)
    def call(*inputs: Any) -> dict[str, tf.Tensor]:
        outputs = model(inputs[0] if len(inputs) == 1 else list(inputs), training=False)
        names = getattr(model, "output_names", None) or _serving.output_names(model, outputs)
        return dict(zip(names, tf.nest.flatten(outputs), strict=True))

    return call

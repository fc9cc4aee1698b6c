"""Records which augmentations run and how strongly, and switches Keras's layers for them off.

Those layers draw for each image in one release and for a batch in another, in other ways.
"""

from __future__ import annotations

import inspect
from typing import Any

import tensorflow as tf

from ..._reference.portable.patching import calling_module, find, is_library, wrap
from .recorder import Recorder
from .weights import ON_TENSORFLOW

_LAYERS = ("Brightness", "Contrast", "Flip", "Rotation", "Translation", "Zoom")
_PACKAGES = ("keras.layers", "keras.layers.experimental.preprocessing")
_RANGES = ("factor", "height_factor", "width_factor")
_CHOICES = ("mode", "fill_mode", "interpolation")
_ONLY_FOR_SHAPES = ("scratch_graph", "build_graph")
"""Ends of the names of the graphs in which Keras calls a layer to learn its output's shape."""


class Augmentation:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._classes = [
            cls
            for name in _LAYERS
            for package in _PACKAGES
            for cls in find(f"{package}.Random{name}")
        ]
        for name in dir(tf.image):
            if name.startswith(("random_", "stateless_random_")):
                wrap(tf.image, name, self._function)

    def install(self) -> None:
        """Call it again after shims may have been put around these layers, or subclassed them."""
        for stock in self._classes:
            for cls in (stock, *stock.__subclasses__()):
                if is_library(cls.__module__):
                    wrap(cls, "call", self._layer)

    def _layer(self, real: Any, layer: Any, inputs: Any, training: Any = True) -> Any:
        if type(layer).__name__[len("Random") :] not in _LAYERS and is_library(layer.__module__):
            return real(layer, inputs, training=training)  # It shares their base class's `call`.
        if training is not None and (tf.is_tensor(training) or training):
            self._note(_described(layer, is_stock="optcompat" not in real.__code__.co_filename))
        cast = tf.cast if ON_TENSORFLOW or tf.is_tensor(inputs) else find("keras.ops.cast")[0]
        return cast(inputs, layer.compute_dtype)

    def _function(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        if not calling_module().startswith(("keras", "tf_keras", "optcompat")):
            given = inspect.signature(real).bind(*args, **kwargs).arguments
            numbers = [
                f"{k}={v:g}" for k, v in given.items() if type(v) in (int, float) and k != "seed"
            ]
            self._note(f"tf.image.{real.__name__.replace('stateless_', '')}({', '.join(numbers)})")
        return real(*args, **kwargs)

    def _note(self, text: str) -> None:
        graph, activity = tf.compat.v1.get_default_graph(), self._recorder.activity
        if not getattr(graph, "name", "").endswith(_ONLY_FOR_SHAPES) and activity != "export":
            is_inference = activity == "predict" and not getattr(graph, "name", "").startswith(
                "Dataset"
            )
            self._recorder.fact("augmentation", text + " at inference" * is_inference)


def _described(layer: Any, is_stock: bool) -> str:
    config, name = layer.get_config(), type(layer).__name__
    settings = [f"{key}={config[key]}" for key in _CHOICES if key in config]
    for key in _RANGES:
        value = config.get(key)
        if value is not None:
            # A contrast's pair counts down and up from 1. The others are a least and a greatest.
            low = value if name == "RandomContrast" else None
            pair = value if isinstance(value, (list, tuple)) else (low or -value, value)
            settings.append(f"{key}=({pair[0]:g}, {pair[1]:g})")
    is_keras_3 = hasattr(layer, "quantize")
    if is_keras_3 and is_stock and config.get("mode") == "horizontal_and_vertical":
        settings.append("with one coin for both axes")
    return f"{name}({', '.join(settings)})"

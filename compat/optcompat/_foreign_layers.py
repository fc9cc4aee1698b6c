"""Layers and metrics of the real Keras 2 and of Keras 3 must not meet in one model.

Neither knows the other's weights, losses or `training` flag. On a Keras 3 tensor, each op of a
Keras 2 layer would become a layer of its own, with the weights as constants that never train.
"""

import inspect
import sys
from typing import Any

import keras

from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import any_symbolic_tensors

_BASE_LAYERS = ("tf_keras.src.engine.base_layer", "tensorflow.python.keras.engine.base_layer")
_WAY_OUT = "Take all of a model's layers and metrics from one Keras."


def install(patches: Patches) -> None:
    for cls in (keras.Operation, keras.Layer):
        patches.wrap(cls, "symbolic_call")(_refuse_inside_one)

    @patches.wrap(keras.metrics.MeanMetricWrapper, "__init__")
    def wrap_function(
        stock: Stock, metric: keras.Metric, fn: Any, *args: Any, **kwargs: Any
    ) -> None:
        refuse_as_a_part(fn)  # It would be taken for a function, and its results averaged.
        stock(metric, fn, *args, **kwargs)


def refuse_as_a_part(part: object) -> None:
    """For what a Keras 3 layer or model is about to hold."""
    if any(base.__module__ in _BASE_LAYERS for base in type(part).__mro__):
        raise UnsupportedError(
            f"{type(part).__module__}.{type(part).__name__} belongs to the real Keras 2, and was "
            f"given to a Keras 3 layer or model, which would not run it as Keras 2 did. {_WAY_OUT}"
        )


def refuse_inside_their_call(layer: keras.Layer) -> None:
    theirs = sys.modules.get("tf_keras.src.engine.base_layer_utils")
    if type(theirs) is type(sys) and vars(theirs)["call_context"]().in_call:
        raise UnsupportedError(
            f"The Keras 3 layer `{layer.name}` was called by a layer of the real Keras 2. Its "
            f"weights would never train. {_WAY_OUT}"
        )


def _refuse_inside_one(stock: Stock, operation: keras.Operation, *args: Any, **kwargs: Any) -> Any:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_their_call = frame.f_code.co_name == "__call__" and str(
            frame.f_globals.get("__name__")
        ).startswith(_BASE_LAYERS)
        if is_their_call and any_symbolic_tensors([frame.f_locals.get("inputs")]):
            cls = type(frame.f_locals["self"])
            raise UnsupportedError(
                f"{cls.__module__}.{cls.__name__} is a layer of the real Keras 2, and was called "
                f"on a Keras 3 tensor. Its weights would never train. {_WAY_OUT}"
            )
    return stock(operation, *args, **kwargs)

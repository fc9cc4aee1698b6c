"""A layer of the real Keras 2 must not be called on a Keras 3 tensor.

Each of its ops would become a layer of its own, with the weights as constants that never train.
"""

import inspect
from typing import Any

import keras

from optcompat._errors import UnsupportedError
from optcompat._graph.tensors import symbolic_in
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

_BASE_LAYERS = ("tf_keras.src.engine.base_layer", "tensorflow.python.keras.engine.base_layer")


def install(patches: Patches) -> None:
    for cls in (keras.Operation, keras.Layer):
        patches.wrap(cls, "symbolic_call")(_refuse_inside_one)


def _refuse_inside_one(stock: Stock, operation: keras.Operation, *args: Any, **kwargs: Any) -> Any:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_their_call = frame.f_code.co_name == "__call__" and str(
            frame.f_globals.get("__name__")
        ).startswith(_BASE_LAYERS)
        if is_their_call and symbolic_in(frame.f_locals.get("inputs")):
            cls = type(frame.f_locals["self"])
            raise UnsupportedError(
                f"{cls.__module__}.{cls.__name__} is a layer of the real Keras 2, and was called "
                "on a Keras 3 tensor. Its weights would never train. Take all of a model's "
                "layers from one Keras."
            )
    return stock(operation, *args, **kwargs)

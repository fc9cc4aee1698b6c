"""A layer's `call` may branch and loop on tensors: tf.keras put it through AutoGraph."""

from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras3_code import is_users
from optcompat._model.values import with_autograph


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Layer, "__call__")
    def call(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        if not is_users(layer) or "call" in vars(layer):
            return stock(layer, *args, **kwargs)
        vars(layer)["call"] = _converted_when_traced(layer.call)
        try:
            return stock(layer, *args, **kwargs)
        finally:
            vars(layer).pop("call", None)


def _converted_when_traced(method: Any) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        if tf.executing_eagerly():
            return method(*args, **kwargs)
        return with_autograph(method)(*args, **kwargs)

    vars(call)["__wrapped__"] = method
    return call

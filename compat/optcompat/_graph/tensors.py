"""Finding symbolic tensors in arguments, and dtypes that act as TensorFlow's did."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def symbolic_in(value: Any) -> list[Any]:
    """The symbolic tensors in a value, also inside slices, where `keras.tree` does not look."""
    if isinstance(value, keras.KerasTensor):
        return [value]
    if isinstance(value, slice):
        value = [value.start, value.stop, value.step]
    elif isinstance(value, dict):
        value = value.values()
    elif not isinstance(value, list | tuple):
        return []
    return [tensor for item in value for tensor in symbolic_in(item)]


def replace_symbolic(value: Any, replacement: Callable[[Any], Any]) -> Any:
    if isinstance(value, keras.KerasTensor):
        return replacement(value)
    if not symbolic_in(value):
        return value
    if isinstance(value, slice):
        return slice(*replace_symbolic([value.start, value.stop, value.step], replacement))
    if isinstance(value, dict):
        return {key: replace_symbolic(item, replacement) for key, item in value.items()}
    items = [replace_symbolic(item, replacement) for item in value]
    return items if isinstance(value, list) else tuple(items)


class DTypeName(str):
    """A string, as Keras 3 needs, with the members of `tf.DType`, such as `base_dtype`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(tf.as_dtype(str(self)), name)

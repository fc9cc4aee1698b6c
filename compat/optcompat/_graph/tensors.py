"""Finding symbolic tensors in arguments, and shapes and dtypes that act as TensorFlow's did."""

from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf

from optcompat._keras import register_tree_node_class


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


@register_tree_node_class
class Shape(tuple[int | None, ...]):
    """A tuple, as Keras 3 needs, with the members of `tf.TensorShape`, such as `as_list`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(tf.TensorShape(tuple(self)), name)

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return Shape(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> Any:
        return (*self, *other)

    def __radd__(self, other: Any) -> Any:
        return (*other, *self)

    # Keras reads a batch size with `tree.flatten(shape)[0]`, which would not look into a subclass.
    def tree_flatten(self) -> tuple[tuple[int | None, ...], None]:
        return tuple(self), None

    @classmethod
    def tree_unflatten(cls, metadata: None, sizes: Iterable[Any]) -> tuple[Any, ...]:
        return tuple(sizes)


class DTypeName(str):
    """A string, as Keras 3 needs, with the members of `tf.DType`, such as `base_dtype`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(tf.as_dtype(str(self)), name)

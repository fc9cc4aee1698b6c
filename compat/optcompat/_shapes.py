"""Shapes that serve both Keras 3 and code that expects a `tf.TensorShape`."""

from collections.abc import Callable, Iterable
from typing import Any

from optcompat._backend import ON_TENSORFLOW
from optcompat._keras import register_tree_node_class

if ON_TENSORFLOW:
    import tensorflow as tf


@register_tree_node_class
class Shape(tuple[int | None, ...]):
    """A tuple, as Keras 3 needs, with the members of `tf.TensorShape`, such as `as_list`."""

    __slots__ = ()

    rank = ndims = property(len)

    def as_list(self) -> list[int | None]:
        return list(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not ON_TENSORFLOW:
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

    # On torch, Keras asks for the same under other names.
    torchtree_flatten = tree_flatten

    @classmethod
    def torchtree_unflatten(cls, sizes: Iterable[Any], metadata: None) -> tuple[Any, ...]:
        return tuple(sizes)

    def torchtree_flatten_with_keys(self) -> tuple[list[tuple[int, int | None]], None]:
        return list(enumerate(self)), None


def map_shapes(convert: Callable[[tuple[int | None, ...]], Any], shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return {name: map_shapes(convert, shape) for name, shape in shapes.items()}
    if not (isinstance(shapes, list | tuple) or hasattr(shapes, "as_list")):
        return shapes
    sizes = all(size is None or isinstance(size, int) for size in shapes)
    return convert(tuple(shapes)) if sizes else [map_shapes(convert, shape) for shape in shapes]

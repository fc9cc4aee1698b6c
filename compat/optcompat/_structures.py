"""What a layer may return beside tensors in lists, tuples and plain dictionaries."""

import functools
from typing import Any

import optree

tensor_like_types: list[type] = []
"""The classes, such as distributions, that stand for the tensor that they convert to."""


def as_tensors(outputs: Any) -> Any:
    """For shape inference, which knows only tensors."""
    learn(outputs)
    if not tensor_like_types:
        return outputs
    import tensorflow as tf

    kinds = tuple(tensor_like_types)
    return tf.nest.map_structure(
        lambda x: tf.convert_to_tensor(x) if isinstance(x, kinds) else x, outputs
    )


def learn(outputs: object) -> None:
    """Let Keras 3 look into a subclass of `dict`, such as transformers' `ModelOutput`."""
    if isinstance(outputs, dict):
        _register(type(outputs))


@functools.cache
def _register(cls: type[dict[Any, Any]]) -> None:
    if optree.register_pytree_node.get(cls, namespace="keras") is not None:
        return

    def flatten(structure: Any) -> Any:
        keys = sorted(structure)  # The order in which Keras takes any dictionary.
        return [structure[key] for key in keys], (tuple(keys), tuple(structure)), keys

    def unflatten(orders: Any, values: Any) -> Any:
        by_key = dict(zip(orders[0], values, strict=True))
        return cls([(key, by_key[key]) for key in orders[1]])

    optree.register_pytree_node(cls, flatten, unflatten, namespace="keras")

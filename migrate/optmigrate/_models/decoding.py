"""Undo the ways in which Keras 2 squeezed Python values into JSON."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from optmigrate._errors import SourceError
from optmigrate._saved.limits import CONFIG_DEPTH

UNNAMED = "<lambda>"
"""What Keras 2 saved for a loss or an activation that was a lambda."""


def decode(value: Any, depth: int = 0) -> Any:
    """A copy of `value` with tuples, shapes, arrays and slices as plain Python values."""
    if depth > CONFIG_DEPTH:
        raise SourceError(
            f"the saved config is nested more than {CONFIG_DEPTH} levels deep, as no real one is.",
            "The file is damaged or was not written by Keras; get a fresh copy.",
        )
    if isinstance(value, list | tuple):
        return [decode(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    value = {key: decode(item, depth + 1) for key, item in value.items()}
    match value:
        # From 2.13 on, a lambda that is an activation is saved as bytecode, which is not run.
        case {"activation": {"value": [str(), _, _]} | {"class_name": "__lambda__"}}:
            return {**value, "activation": UNNAMED}
        case {"class_name": "__tuple__", "items": list(items)}:
            return tuple(items)
        case {"class_name": "__tuple__", "config": {"value": list(items)}}:
            return tuple(items)
        case {"class_name": "TensorShape", "items": items}:
            return items
        case {"class_name": "__numpy__" | "__tensor__", "config": {"value": items}}:
            return items
        case {"type": "ndarray", "value": items}:
            return items
        case {"class_name": "__bytes__", "config": {"value": text}}:
            return text
        case {"class_name": "__ellipsis__"}:
            return Ellipsis
        case {"class_name": "__slice__", "config": {"start": start, "stop": stop, "step": step}}:
            return slice(start, stop, step)
        case {"class_name": "function", "config": str(name)}:
            return name
    return value


def is_object(value: Any) -> bool:
    """Whether `value` is a serialized instance of some class."""
    return isinstance(value, dict) and isinstance(value.get("class_name"), str)


def inner_layers(saved: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The serialized layers inside a model, a wrapper or an RNN."""
    config = saved.get("config") or {}
    if isinstance(config, list):  # A Sequential, up to Keras 2.2.2.
        yield from config
        return
    for key in ("layers", "layer", "backward_layer", "cell", "cells"):
        value = config.get(key)
        yield from filter(is_object, value if isinstance(value, list | tuple) else [value])


def nested_layers(saved: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`saved`, and the serialized layers inside it at any depth."""
    yield saved
    for inner in inner_layers(saved):
        yield from nested_layers(inner)


def is_functional(saved: Mapping[str, Any]) -> bool:
    """A subclass that builds its graph in `__init__` saves that graph under its own name."""
    config = saved.get("config")
    return isinstance(config, dict) and {"layers", "input_layers", "output_layers"} <= set(config)


def class_name(saved: Mapping[str, Any]) -> str:
    """The name under which a serialized object's class is looked up."""
    name, registered = saved["class_name"], saved.get("registered_name")
    return registered if isinstance(registered, str) and ">" in registered else name


def output_names(config: Mapping[str, Any]) -> list[str]:
    """Those of a Functional model: its output layers', with `_1` for a second output of one."""
    names: list[str] = []
    for layer in (
        leaf for leaf in keras.tree.flatten(config["output_layers"]) if isinstance(leaf, str)
    ):
        candidates = (f"{layer}_{number}" if number else layer for number in itertools.count())
        names.append(next(name for name in candidates if name not in names))
    return names

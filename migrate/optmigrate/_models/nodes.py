"""Keras 2's notation for the calls in a Functional model."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_CONSTANT = "_CONSTANT_VALUE"


@dataclass(frozen=True)
class Ref:
    """Output number `tensor` of call number `node` of a layer."""

    layer: str
    node: int
    tensor: int


@dataclass(frozen=True)
class Call:
    first: Any
    """The first argument. Here and in `kwargs`, a `Ref` stands for a tensor."""
    kwargs: dict[str, Any]

    def refs(self) -> list[Ref]:
        return [leaf for leaf in leaves([self.first, self.kwargs]) if isinstance(leaf, Ref)]


def leaves(value: Any) -> Iterator[Any]:
    """The leaves in Keras 2's order, in which a dict goes by its sorted keys."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(function, item) for item in value)
    return function(value)


def parse(value: Any, names: Collection[str], kwargs: dict[str, Any] | None = None) -> Any:
    """`value` with a `Ref` for each `[layer, node, tensor]`. A fourth item goes into `kwargs`."""
    match value:
        case [str(name), int(node), third, *rest] if len(rest) < 2 and (
            name == _CONSTANT or (name in names and isinstance(third, int))
        ):
            if kwargs is not None and rest:
                kwargs.update(parse(rest[0], names))
            return third if name == _CONSTANT else Ref(name, node, third)
        case list() | tuple():
            return type(value)(parse(item, names, kwargs) for item in value)
        case dict():
            return {key: parse(item, names, kwargs) for key, item in value.items()}
    return value


def parse_call(node: Any, names: Collection[str]) -> Call:
    if isinstance(node, Call):  # From a live model.
        return node
    kwargs: dict[str, Any] = {}
    return Call(parse(node, names, kwargs), kwargs)


def single(value: Any) -> Any:
    """Keras 2 made no difference between a tensor and a list of one."""
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else value

"""Which output each loss, target, weight and metric belongs to."""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keras import tree

from optcompat._keras import Functional


def output_names(model: Any, outputs: Any) -> list[str]:
    """The names under which Keras 2 looked up and logged each of the flattened `outputs`."""
    names = layer_names(model)
    if len(names) != len(tree.flatten(outputs)):
        names = [_name_by_place(path) for path in _paths(outputs)]
    seen: Counter[str] = Counter()
    unique = []
    for name in names:  # One layer can give several outputs.
        unique.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique


def graph_of(model: Any) -> Any:
    """The model as a graph of layers. None for a subclassed or an unbuilt one."""
    return model if isinstance(model, Functional) else vars(model).get("_functional")


def layer_names(model: Any) -> list[str]:
    """The layers that give the model's outputs."""
    graph = graph_of(model)
    return [] if graph is None else list(graph.output_names)


def _name_by_place(path: tuple[Any, ...]) -> str:
    name = "_".join(str(step + 1 if isinstance(step, int) else step) for step in path or (0,))
    return name if path and isinstance(path[0], str) else f"output_{name}"


def _branches(structure: Any) -> list[tuple[Any, Any]]:
    """Keys and values, in the order in which Keras flattens them."""
    if not isinstance(structure, Mapping):
        return list(enumerate(structure))
    keys = structure if isinstance(structure, OrderedDict) else sorted(structure)
    return [(key, structure[key]) for key in keys]


def _paths(structure: Any) -> Iterator[tuple[Any, ...]]:
    if not tree.is_nested(structure):
        yield ()
        return
    for key, branch in _branches(structure):
        yield from ((key, *path) for path in _paths(branch))


def per_output(given: Any, outputs: Any, names: Sequence[str]) -> list[list[Any]]:
    """What `given` holds for each output. A single value counts for all of them."""
    if isinstance(given, Mapping) and not isinstance(outputs, Mapping):
        if strays := [key for key in given if key not in names]:
            raise ValueError(f"The model has no output called {strays[0]!r}, only {list(names)}.")
        found = [given.get(name) for name in names]
    else:
        found = _matched(given, outputs)
    return [tree.flatten(entry) for entry in found]


def one_per_output(given: Any, outputs: Any, names: Sequence[str]) -> list[Any]:
    """As `per_output`, for what each output has once. Keras 2 passed over any surplus."""
    return [entries[0] if entries else None for entries in per_output(given, outputs, names)]


def _matched(given: Any, outputs: Any) -> list[Any]:
    if not tree.is_nested(outputs):
        return [given]
    count = len(tree.flatten(outputs))
    if not tree.is_nested(given):
        return [given] * count
    if isinstance(given, Mapping) and isinstance(outputs, Mapping):
        if given and given.keys().isdisjoint(outputs):
            raise ValueError(f"The model's outputs are {list(outputs)}, not {list(given)}.")
        pairs = [(given.get(key), branch) for key, branch in _branches(outputs)]
    elif len(given) == len(outputs):
        pairs = [
            (a, b) for (_, a), (_, b) in zip(_branches(given), _branches(outputs), strict=True)
        ]
    else:
        return [*tree.flatten(given), *[None] * count][:count]
    return [entry for part, branch in pairs for entry in _matched(part, branch)]

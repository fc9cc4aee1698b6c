"""Values for symbolic tensors: replaying the calls that made them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf

from optcompat._graph.tensors import replace_symbolic, symbolic_in
from optcompat._keras.nodes import nodes_between
from optcompat._keras.scopes import training_scope
from optcompat._model.unfed import SOURCE


@dataclass
class Pass:
    """One run through a graph of layers."""

    training: Any
    values: dict[int, Any] = field(default_factory=dict)
    """The real tensors so far, by the id of the symbolic ones."""
    owner: Any = None
    """Keeps those symbolic tensors alive, so that their ids stay theirs."""

    def reaches(self, tensors: list[Any]) -> bool:
        return not nodes_between(tensors, self.values)[1]

    def evaluate(self, value: Any) -> Any:
        """`value` with real tensors for its symbolic ones. Each call is made once in a pass."""
        tensors = symbolic_in(value)
        nodes, unfed = nodes_between(tensors, self.values)
        for tensor in unfed:
            if id(tensor) not in self.values and hasattr(tensor, SOURCE):
                source = self.evaluate(getattr(tensor, SOURCE))
                self.values[id(tensor)] = tf.convert_to_tensor(source)
        if unfed := [tensor for tensor in unfed if id(tensor) not in self.values]:
            raise ValueError(
                f"The result depends on `{unfed[0].name}`, which is given no value. "
                "Add it to the inputs."
            )
        if nodes:
            self.owner = (self.owner, tensors)
        for node in nodes:
            if all(id(tensor) in self.values for tensor in node.outputs):
                continue  # A layer that closes over it has just asked for it.
            args, kwargs = replace_symbolic(
                (node.arguments.args, node.arguments.kwargs), lambda x: self.values[id(x)]
            )
            with training_scope(self.training), _without_new_losses(node.operation):
                outputs = keras.tree.flatten(node.operation(*args, **kwargs))
            for tensor, output in zip(node.outputs, outputs, strict=True):
                self.values.setdefault(id(tensor), output)
        return replace_symbolic(value, lambda x: self.values[id(x)])


@contextmanager
def _without_new_losses(operation: Any) -> Iterator[None]:
    """A layer that is run again for a closure must not add its activity penalty again."""
    layers = operation._flatten_layers() if isinstance(operation, keras.Layer) else []
    counts = [len(layer._losses) for layer in layers]
    yield
    for layer, count in zip(layers, counts, strict=True):
        del layer._losses[count:]


class _Running(threading.local):
    def __init__(self) -> None:
        self.passes: list[Pass] = []


_running = _Running()


@contextmanager
def running(current: Pass) -> Iterator[None]:
    """Let closures read from this pass while it runs, and in the rest of the traced step."""
    _running.passes.append(current)
    try:
        yield
    finally:
        _running.passes.pop()
    if not _running.passes and tf.inside_function():
        graph = tf.compat.v1.get_default_graph()
        graph.keras_passes = [*getattr(graph, "keras_passes", ()), current]


def innermost_pass() -> Pass | None:
    return _running.passes[-1] if _running.passes else None


def passes_in_reach() -> list[Pass]:
    """Those that are running, innermost first, then those that the traced step has finished."""
    found = _running.passes[::-1]
    graph = None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
    while graph is not None:
        found += getattr(graph, "keras_passes", ())
        graph = getattr(graph, "outer_graph", None)
    return found


def resolved(value: Any) -> Any:
    """`value` with real tensors if a pass in reach can compute them all, else `value` itself."""
    passes = passes_in_reach()
    tensors = symbolic_in(value) if passes else []
    if tensors:
        for candidate in passes:
            if candidate.reaches(tensors):
                return candidate.evaluate(value)
    return value

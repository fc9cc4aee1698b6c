"""The updates that a layer had in a graph: those of its calls, and those added from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from optcatalog.traits import Trait
from optcompat._core.subclasses import names_in
from optcompat._graph.evaluation import resolved
from optcompat._graph.tensors import symbolic_in
from optcompat._graph.updates import LayerUpdates, Update, listed
from optcompat._keras.checks import functions_of
from optcompat._keras3_code import is_users
from optcompat._model.outputs import graph_of
from optcompat._phase import state

_ADDED = "_added_updates"
"""The attribute for a layer's updates from outside, each with whether it named `inputs`."""


def add(layer: keras.Layer, updates: Any, inputs: Any) -> None:
    if (
        graph_of(layer) is not None
        and state.era
        and state.era.has(Trait.MODELS_OWN_UPDATES_IGNORED)
    ):
        return
    new = [(update, inputs is not None) for update in listed([updates])]
    vars(layer)[_ADDED] = (*vars(layer).get(_ADDED, ()), *new)


def _updating(layer: keras.Layer) -> Iterator[keras.Layer]:
    """A frozen layer has no updates, unless it is stateful."""
    if layer.trainable or getattr(layer, "stateful", False):
        yield layer
        for inner in layer._layers:
            yield from _updating(inner)


def updates_of(layer: keras.Layer, *, on_inputs: bool | None = None) -> list[Any]:
    """With `on_inputs`, only those that depend on a layer's inputs, or only the others."""
    found = []
    for part in dict.fromkeys(_updating(layer)):
        found += [(LayerUpdates(), True) for _ in range(_count_in_calls(part))]
        found += vars(part).get(_ADDED, ())
    return [update for update, has_inputs in found if on_inputs in (None, has_inputs)]


def _count_in_calls(layer: keras.Layer) -> int:
    if isinstance(layer, keras.layers.BatchNormalization):
        flags = [node.arguments.kwargs.get("training") for node in layer._inbound_nodes]
        return 2 * sum(flag is None or bool(flag) for flag in flags or [None])
    if isinstance(layer, keras.layers.RNN) and layer.stateful:
        return len(layer.states or ())
    codes = (function.__code__ for function in functions_of(type(layer)))
    return int(is_users(layer) and any("add_update" in set(names_in(code)) for code in codes))


@contextmanager
def around_step(model: keras.Model) -> Iterator[None]:
    """Makes the updates from outside after a training step, of the values from before it."""
    added = [update for update in updates_of(model) if isinstance(update, Update)]
    early = {u: tf.convert_to_tensor(u.value) for u in added if not symbolic_in(u.value)}
    yield
    values = [early[update] if update in early else resolved(update.value) for update in added]
    for update, value in zip(added, values, strict=True):
        update.apply(value)

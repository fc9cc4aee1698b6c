"""A model's activity penalties and added losses as symbolic tensors, which `model.losses` held."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._graph import calls
from optcompat._graph.evaluation import Pass
from optcompat._graph.phase import learning_phase
from optcompat._hooks.hook import Stock
from optcompat._keras.scopes import call_context
from optcompat._layers.side_outputs import SideOutput
from optcompat._model.outputs import graph_of


def listed(era: Era, stock: Stock, layer: keras.Layer) -> list[Any]:
    """`Layer.losses`. Outside a step they are symbolic, unless an eager call has left its own."""
    found: list[Any] = stock(layer)
    if not tf.executing_eagerly() or call_context() is not None:
        return found
    left = [loss for part in layer._flatten_layers() for loss in part._losses]
    if not all(map(tf.is_symbolic_tensor, left)):
        return found
    current = [loss for loss in found if not tf.is_symbolic_tensor(loss)]
    return [*symbolic_losses(layer, era), *current]


def symbolic_losses(layer: keras.Layer, era: Era) -> list[keras.KerasTensor]:
    """Those of a model's graph, or of all symbolic calls of a layer."""
    graph = graph_of(layer)
    nodes = layer._inbound_nodes if graph is None else _nodes_of(graph)
    for node in nodes:
        if not hasattr(node, "penalties"):
            node.penalties = list(_losses_of(node, era))
    return [loss for node in nodes for loss in node.penalties]


def _nodes_of(graph: Any) -> list[Any]:
    by_depth = graph._nodes_by_depth
    return [node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]]


def _losses_of(node: Any, era: Era) -> Iterator[keras.KerasTensor]:
    layer = node.operation
    if isinstance(layer, SideOutput):
        yield from () if layer.metrics else node.input_tensors
    elif (graph := graph_of(layer)) is not None:
        for loss in symbolic_losses(layer, era):
            yield calls.call("inner_loss", _as_function(graph, loss), node.input_tensors, {})
    if regularizer := getattr(layer, "activity_regularizer", None):

        def penalty(output: tf.Tensor) -> tf.Tensor:
            samples = 1 if era.has(Trait.PENALTY_SUMMED) else tf.shape(output)[0]
            return regularizer(output) / tf.cast(samples, output.dtype)

        yield from (calls.call("activity_penalty", penalty, [y], {}) for y in node.outputs)


def _as_function(graph: Any, loss: keras.KerasTensor) -> Any:
    def evaluate(*inputs: tf.Tensor) -> tf.Tensor:
        known = dict(zip(map(id, graph.inputs), inputs, strict=False))
        return Pass(learning_phase(), known).evaluate(loss)

    return evaluate

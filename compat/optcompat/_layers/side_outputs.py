"""Losses and metrics on a functional model's symbolic tensors, as layers beside its outputs."""

from typing import Any

import keras

from optcompat._backend import engine
from optcompat._by_identity import is_among
from optcompat._keras import Functional, in_symbolic_scope, make_node_key
from optcompat._keras.nodes import nodes_between
from optcompat._keras.scopes import outside_any_call
from optcompat._registry import register


def mean_named(layer: Any, name: str) -> Any:
    """The layer's metric of this name, which is made if it is new."""
    for metric in layer._metrics:
        if metric.name == name:
            return metric
    with outside_any_call(), engine.outside_tracing():
        layer._metrics.append(keras.metrics.Mean(name=name))
    return layer._metrics[-1]


@register
class SideOutput(keras.layers.Layer):
    """Adds its input to the loss, or to the metric named `metric`.

    `position` counts a model's side outputs, so that a loaded model has them in the same order.
    """

    def __init__(self, position: int, metric: str | None = None, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.position = position
        self.metric = metric
        self.supports_masking = True
        if metric is not None:
            mean_named(self, metric)

    def call(self, inputs: Any) -> Any:
        if self.metric is None:
            self.add_loss(inputs)
        elif not in_symbolic_scope():
            mean_named(self, self.metric).update_state(inputs)
        return inputs

    def compute_output_spec(self, inputs: Any) -> Any:
        return keras.KerasTensor(inputs.shape, inputs.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "position": self.position, "metric": self.metric}


@register
class WithLosses(keras.layers.Layer):
    """Passes on its first input, and adds the others to the loss. Only stored files hold it."""

    def call(self, inputs: list[Any]) -> Any:
        for loss in inputs[1:]:
            self.add_loss(keras.ops.mean(loss))
        return inputs[0]

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        return keras.KerasTensor(inputs[0].shape, inputs[0].dtype)


def attach(model: Any, node: Any) -> None:
    """Have the model run a `SideOutput`'s call, and all that leads to it, after its own layers."""
    known = {id(x) for nodes in model._nodes_by_depth.values() for n in nodes for x in n.outputs}
    nodes, unfed = nodes_between(node.outputs, known)
    if unfed:
        raise ValueError(
            f"This loss or metric depends on `{unfed[0].name}`, which is not among the inputs of "
            f"the model `{model.name}`. Add it to them."
        )
    for new in nodes:
        operation = new.operation
        model._nodes_by_depth[min(model._nodes_by_depth) - 1] = [new]
        model._nodes.add(make_node_key(operation, operation._inbound_nodes.index(new)))
        if not is_among(operation, model._operations):
            model._operations.append(operation)
            if isinstance(operation, keras.Layer):
                model._tracker.track(operation)
                if not is_among(operation, model._layers):
                    model._layers.append(operation)  # In Keras 3.10 it is not the tracker's list.
    node.is_attached = True
    if type(model) is Functional:
        object.__setattr__(model, "__class__", FunctionalWithSideOutputs)


class _FindsSideOutputs(type(Functional)):  # type: ignore[misc]
    """Keras saves and clones a model as a graph only if its `__init__` looks like Keras's own."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        model = super().__call__(*args, **kwargs)
        found, waiting = {}, [x._keras_history.operation for x in model.inputs]
        while waiting:
            later = [n for n in waiting.pop()._outbound_nodes if id(n) not in found]
            found.update({id(node): node for node in later})
            waiting += [node.operation for node in later]
        sides = [node for node in found.values() if isinstance(node.operation, SideOutput)]
        for node in sorted(sides, key=lambda node: node.operation.position):
            if not hasattr(node, "is_attached"):
                attach(model, node)
        return model


@register
class FunctionalWithSideOutputs(Functional, metaclass=_FindsSideOutputs):
    """When it is loaded or cloned, it finds the side outputs that a plain model would leave out."""


# Keras's .h5 writer names a model by its class, and not as it is registered.
keras.saving.get_custom_objects()[FunctionalWithSideOutputs.__name__] = FunctionalWithSideOutputs

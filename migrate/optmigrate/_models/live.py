"""A model that Keras 3 loaded from a file which was saved under the shims of an era.

Its layers are Keras's own, which the shims made compute as in Keras 2. Without the shims, it is
wired again, with those layers replaced that a Keras 2 file of that era would have replaced.
"""

import inspect
from collections import Counter
from collections.abc import Mapping
from typing import Any

import keras

from optcatalog.eras import Release
from optcompat._layers.side_outputs import SideOutput
from optmigrate._errors import OptmigrateError
from optmigrate._models import Rebuilt
from optmigrate._models.context import Context, is_built_in, is_stock, reported
from optmigrate._models.decoding import decode
from optmigrate._models.graph import MADE, Builder, makes_a_mask
from optmigrate._models.nodes import Call, Ref, map_leaves
from optmigrate._models.repairs import LayerConfig, apply_repairs
from optmigrate._models.stock_names import had_layer

_KERAS3_ACTIVATIONS = {f"keras3>{name}": value for name, value in vars(keras.activations).items()}


def as_in_release(
    model: keras.Model, release: Release, custom_objects: Mapping[str, Any], remedy: str
) -> Rebuilt:
    """`model` itself if it computes the same either way. Replaced layers have fresh weights."""
    context = Context(release, {**custom_objects, **_KERAS3_ACTIVATIONS})
    describer = _Describer(model, release)
    with reported("the saved model", remedy), keras.saving.custom_object_scope(custom_objects):
        described = describer.entry(model)
        notes = [
            f"The layers inside `{layer.name}` compute as in Keras 3, where some differ. {remedy}"
            for layer in describer.out_of_reach
        ]
        if MADE in described or not describer.differs:
            return Rebuilt(model, tuple(notes), {})
        describer.release_layers()
        builder = Builder(context, {})
        return Rebuilt(builder.root(described), (*context.notes, *notes), builder.orders)


class _Describer:
    """Writes a live model in the notation of Keras 2's configs, as far as `Builder` reads it."""

    def __init__(self, model: keras.Model, release: Release) -> None:
        self._release = release
        self._masked = any(map(makes_a_mask, model._flatten_layers()))
        self._kept: dict[int, keras.Operation] = {}
        self.differs = self._masked
        """Masks reach other layers in Keras 3, even where no layer is replaced."""
        self.out_of_reach: list[keras.Layer] = []
        """The user's layers and models that hold a layer which should be replaced."""

    def entry(self, operation: keras.Operation) -> dict[str, Any]:
        name = operation.name
        common = {"name": name, "shared_object_id": id(operation)}
        if isinstance(operation, SideOutput):
            kind = "AddMetric" if operation.metric else "AddLoss"
            return {**common, "class_name": kind, "config": {"metric_name": operation.metric}}
        if isinstance(operation, keras.layers.InputLayer):
            return {**common, "class_name": "InputLayer", "config": operation.get_config()}
        if isinstance(operation, keras.Model) and is_built_in(type(operation)):
            return {**common, **self._network(operation)}
        if self._is_replaced(operation):
            self.differs = True
            return {**common, "class_name": type(operation).__name__, "config": _config(operation)}
        is_users = isinstance(operation, keras.Layer) and not is_built_in(type(operation))
        if is_users and any(map(self._is_replaced, operation._flatten_layers(include_self=False))):
            self.out_of_reach.append(operation)
        self._kept[id(operation)] = operation
        return {**common, "class_name": "", "config": {"name": name}, MADE: operation}

    def release_layers(self) -> None:
        """Make the kept layers forget their calls, so that `layer.output` is in the new model."""
        for operation in self._kept.values():
            operation._inbound_nodes.clear()
            operation._outbound_nodes.clear()
            if not isinstance(operation, keras.Layer):  # The new masks' ops take the usual names.
                operation.name += "_as_saved"

    def _is_replaced(self, operation: keras.Operation) -> bool:
        kind = type(operation).__name__
        is_layer = isinstance(operation, keras.Layer) and is_stock(type(operation))
        if not (is_layer and had_layer(self._release, kind)) or kind == "Lambda":
            return False
        before = _config(operation)
        layer = LayerConfig(kind, dict(before), self._masked)
        try:
            apply_repairs(layer, Context(self._release, None))
        except OptmigrateError:  # About Keras 2's form of the config, such as a missing vocabulary.
            return False
        penalty = layer.config.get("activity_regularizer") != before.get("activity_regularizer")
        return layer.class_name != kind or layer.around is not None or penalty

    def _network(self, model: keras.Model) -> dict[str, Any]:
        config: dict[str, Any] = {"name": model.name, "trainable": model.trainable}
        if not isinstance(model, keras.Sequential):
            return {"class_name": "Functional", "config": {**config, **self._graph(model)}}
        inner = model._functional
        if inner is not None and any(isinstance(layer, SideOutput) for layer in inner.layers):
            return {"class_name": "Functional", "config": {**config, **self._graph(inner)}}
        layers = list(map(self.entry, model._layers))
        return {"class_name": "Sequential", "config": {**config, "layers": layers}}

    def _graph(self, model: keras.Model) -> dict[str, Any]:
        entries = {id(op): {**self.entry(op), "inbound_nodes": []} for op in model.operations}
        refs: dict[int, Ref] = {}
        calls: Counter[int] = Counter()

        def ref(leaf: Any) -> Any:
            return refs[id(leaf)] if isinstance(leaf, keras.KerasTensor) else leaf

        for depth in sorted(model._nodes_by_depth, reverse=True):
            for node in model._nodes_by_depth[depth]:
                operation = node.operation
                for number, tensor in enumerate(node.outputs):
                    refs[id(tensor)] = Ref(operation.name, calls[id(operation)], number)
                calls[id(operation)] += 1
                if not node.is_input:
                    first, *others = map_leaves(ref, list(node.arguments.args)) or [None]
                    names = list(inspect.signature(operation.call).parameters)
                    kwargs = map_leaves(ref, dict(node.arguments.kwargs))
                    first = first if node.arguments.args else kwargs.pop(names[0])
                    kwargs.update(zip(names[1 : len(others) + 1], others, strict=True))
                    entries[id(operation)]["inbound_nodes"].append(Call(first, kwargs))
        return {
            "layers": list(entries.values()),
            "input_layers": map_leaves(ref, model._inputs_struct),
            "output_layers": map_leaves(ref, model._outputs_struct),
        }


def _config(layer: keras.Layer) -> dict[str, Any]:
    config: dict[str, Any] = _with_keras3_activations("", decode(layer.get_config()))
    return config


def _with_keras3_activations(key: str, value: Any) -> Any:
    """In a config that Keras 3 wrote, `hard_sigmoid` is Keras 3's function, with its own slope."""
    if isinstance(value, dict):
        return {name: _with_keras3_activations(name, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_keras3_activations(key, item) for item in value]
    is_activation = key.endswith("activation") and f"keras3>{value}" in _KERAS3_ACTIVATIONS
    return f"keras3>{value}" if is_activation else value

"""The unexported members of Keras 2's classes that libraries use, and the walk through a graph.

Each class here holds the members for the class of Keras 3 that it is named after.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._by_identity import distinct
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    BaseConv,
    BaseDepthwiseConv,
    BaseSeparableConv,
    Functional,
    KerasHistory,
    Node,
    get_keras_mask,
)
from optcompat._shims.members import Attribute


def _alias(name: str) -> property:
    return property(lambda x: getattr(x, name), lambda x, value: setattr(x, name, value))


def _rename(layer: keras.Layer, name: Any) -> None:
    if isinstance(name, str):
        layer.name = name


def _constant(value: object) -> Attribute:
    return Attribute(lambda _: value)


class _Layer:
    _name = property(lambda layer: layer.name, _rename)
    _autocast = _alias("autocast")
    _activity_regularizer = _alias("activity_regularizer")
    _dtype = Attribute(lambda layer: layer.variable_dtype)
    _compute_dtype = Attribute(lambda layer: layer.compute_dtype)
    _expects_training_arg = Attribute(lambda layer: "training" in layer._call_signature.parameters)
    _expects_mask_arg = Attribute(lambda layer: layer._call_has_mask_arg)
    _build_input_shape = Attribute(
        lambda x: next(iter((x._build_shapes_dict or {}).values()), None)
    )
    _self_tracked_trackables = Attribute(lambda layer: list(layer._layers))
    _updates = Attribute(lambda layer: [])
    submodules = Attribute(lambda layer: tuple(layer._flatten_layers(include_self=False)))
    dynamic = _dynamic = _constant(False)

    @Attribute
    def _compute_dtype_object(layer: Any) -> Any:
        import tensorflow as tf

        return tf.as_dtype(layer.compute_dtype)

    @Attribute
    def stateful(layer: Any) -> bool:
        return any(getattr(inner, "stateful", False) for inner in layer._layers)

    def _dedup_weights(layer: Any, weights: list[keras.Variable]) -> list[keras.Variable]:
        return distinct(weights)

    def _init_set_name(layer: Any, name: str | None, zero_based: bool = True) -> None:
        _rename(layer, name)

    def _set_dtype_policy(layer: Any, dtype: Any) -> None:
        layer.dtype_policy = dtype

    def _maybe_cast_inputs(layer: Any, inputs: Any, input_list: Any = None) -> Any:
        convert = layer.dtype_policy.convert_input
        return keras.tree.map_structure(
            lambda x: convert(x, layer.autocast, layer.compute_dtype), inputs
        )

    def _maybe_create_attribute(layer: Any, name: str, default_value: object) -> None:
        if not hasattr(layer, name):
            setattr(layer, name, default_value)

    def _get_trainable_state(layer: Any) -> dict[keras.Layer, bool]:
        return {inner: inner.trainable for inner in layer._flatten_layers()}

    def _set_trainable_state(layer: Any, state: Mapping[keras.Layer, bool]) -> None:
        for inner in layer._flatten_layers():
            if inner in state:
                inner.trainable = state[inner]


class _InputLayer:
    _batch_input_shape = batch_input_shape = Attribute(lambda layer: layer.batch_shape)


class _Model:
    _is_compiled = Attribute(lambda model: model.compiled)
    _input_layers = Attribute(lambda model: [x._keras_history.operation for x in model.inputs])
    _output_layers = Attribute(lambda model: [x._keras_history.operation for x in model.outputs])

    @Attribute
    def _is_graph_network(model: Any) -> bool:
        return isinstance(vars(model).get("_functional", model), Functional)


def _has_channels_first(layer: keras.Layer) -> bool:
    return bool(layer.data_format == "channels_first")


class _Conv:
    _channels_first = Attribute(_has_channels_first)
    _is_causal = Attribute(lambda layer: layer.padding == "causal")

    @Attribute
    def _tf_data_format(layer: Any) -> str:
        space = "DHW"[3 - layer.rank :]
        return f"NC{space}" if _has_channels_first(layer) else f"N{space}C"

    def _get_channel_axis(layer: Any) -> int:
        return -1 - layer.rank if _has_channels_first(layer) else -1

    def _get_input_channel(layer: Any, input_shape: Any) -> int:
        return int(input_shape[layer._get_channel_axis()])

    def _get_padding_op(layer: Any) -> str:
        return "VALID" if layer._is_causal else str(layer.padding).upper()


class _DepthwiseConv:
    depthwise_kernel = _alias("kernel")


class _Metric:
    _name = _alias("name")
    built = stateful = trainable = _constant(True)
    trainable_weights = trainable_variables = updates = Attribute(lambda metric: [])
    non_trainable_weights = non_trainable_variables = Attribute(lambda metric: metric.variables)

    def add_update(metric: Any, updates: Any, inputs: Any = None) -> None:
        for update in filter(callable, keras.tree.flatten(updates)):
            update()


class _Loss:
    _name_scope = Attribute(lambda loss: loss.name.strip("_"))

    def _get_reduction(loss: Any) -> str:
        return str(loss.reduction)


class _KerasTensor:
    node = Attribute(lambda x: x._keras_history[0]._inbound_nodes[x._keras_history[1]])

    def experimental_ref(tensor: Any) -> Any:
        return tensor.ref()


class _KerasHistory:
    layer = property(lambda history: history.operation)


def _histories(node: Node) -> list[KerasHistory]:
    return [x._keras_history for x in node.input_tensors]


def _masks(tensors: list[keras.KerasTensor]) -> list[keras.KerasTensor | None]:
    return list(map(get_keras_mask, tensors))


class _Node:
    layer = outbound_layer = property(lambda node: node.operation)
    input_masks = property(lambda node: _masks(node.input_tensors or node.outputs))
    output_masks = property(lambda node: _masks(node.outputs))
    keras_inputs = property(lambda node: list(node.input_tensors))
    call_args = property(lambda node: node.arguments.args)
    call_kwargs = property(lambda node: node.arguments.kwargs)
    node_indices = property(lambda node: [one.node_index for one in _histories(node)])
    tensor_indices = property(lambda node: [one.tensor_index for one in _histories(node)])

    def iterate_inbound(node: Any) -> Iterator[tuple[Any, ...]]:
        return ((*x._keras_history, x) for x in node.input_tensors)


def _members(holder: type) -> dict[str, Any]:
    return {name: one for name, one in vars(holder).items() if not name.startswith("__")}


_HOLDERS = (
    (keras.Layer, _Layer),
    (keras.layers.InputLayer, _InputLayer),
    (keras.Model, _Model),
    *((base, _Conv) for base in (BaseConv, BaseDepthwiseConv, BaseSeparableConv)),
    (BaseDepthwiseConv, _DepthwiseConv),
    (keras.Metric, _Metric),
    (keras.Loss, _Loss),
    (keras.KerasTensor, _KerasTensor),
    (KerasHistory, _KerasHistory),
    (Node, _Node),
)


@functools.lru_cache(maxsize=1024)
def given_to(cls: type) -> frozenset[str]:
    """They are there to be used. Keras does not call a subclass's own."""
    holders = (holder for base, holder in _HOLDERS if issubclass(cls, base))
    return frozenset(name for holder in holders for name in _members(holder))


def install(patches: Patches, era: Era) -> None:
    for cls, holder in _HOLDERS:
        patches.set(cls, **_members(holder))
    for cls in (keras.Layer, keras.Metric):
        patches.set(cls, __dir__=_without_ours)
    patches.wrap(keras.Metric, "add_weight")(_add_metric_weight)

    def one_or_all(found: list[Any]) -> Any:
        """Standalone Keras gave a list even for one tensor."""
        return found[0] if len(found) == 1 and not era.standalone else found

    def shapes(tensors: list[keras.KerasTensor]) -> Any:
        return one_or_all([tuple(x.shape) for x in tensors])

    patches.set(
        Node,
        inbound_layers=property(lambda node: one_or_all([h.operation for h in _histories(node)])),
        input_shapes=property(lambda node: shapes(node.input_tensors or node.outputs)),
        output_shapes=property(lambda node: shapes(node.outputs)),
    )


def _without_ours(instance: object) -> list[str]:
    """A `.keras` file holds each layer and weight under the first attribute that leads to it."""
    ours = given_to(type(instance)) - vars(instance).keys()  # type: ignore[arg-type]
    return [name for name in object.__dir__(instance) if name not in ours]


def _add_metric_weight(
    stock: Stock,
    metric: keras.Metric,
    shape: Any = (),
    initializer: Any = None,
    dtype: Any = None,
    name: str | None = None,
) -> keras.Variable:
    initializer = "zeros" if initializer is None else initializer
    return stock(metric, () if shape is None else shape, initializer, dtype or metric.dtype, name)

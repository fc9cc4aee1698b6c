"""Layers whose code is not at hand, brought back from the functions that a SavedModel traced."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optcompat._layers.traced import TracedLayer
from optmigrate._models.context import Context
from optmigrate._models.decoding import inner_layers, is_functional, nested_layers, output_names
from optmigrate._models.definitions import lacks_a_definition
from optmigrate._models.graph import MADE
from optmigrate._saved.traces import NotRunnable, Traced, Traces

ORIGIN = "_saved_as"
"""The attribute of a revived layer or model that holds its `Traced`."""


def revive_layers(
    config: dict[str, Any], traces: Traces, nodes: Mapping[str, list[int]], context: Context
) -> None:
    """Put a live layer into each entry that cannot be rebuilt. `nodes` has the layers by name."""
    if any(_makes_a_mask(one) for one in nested_layers(config)):
        raise NotRunnable("of single layers pass on no mask")
    made = [_revived(entry, traces, nodes, context) for entry in _lacking(config, context)]
    shares = Counter(number for one in made for number in one.variables)
    if any(count > 1 for count in shares.values()):
        raise NotRunnable("of several layers share a variable")


def _lacking(model: dict[str, Any], context: Context) -> list[dict[str, Any]]:
    found = []
    for entry in inner_layers(model):
        if is_functional(entry) or entry["class_name"] == "Sequential":
            found += _lacking(entry, context)
        elif lacks_a_definition(entry, context):
            found.append(entry)
    return found


def _makes_a_mask(entry: dict[str, Any]) -> bool:
    config = entry.get("config")
    return entry["class_name"] == "Masking" or (
        isinstance(config, dict) and config.get("mask_zero", False)
    )


def _revived(
    entry: dict[str, Any], traces: Traces, nodes: Mapping[str, list[int]], context: Context
) -> Traced:
    name = entry.get("name") or entry["config"].get("name")
    if len(nodes.get(name, ())) != 1 or len(entry.get("inbound_nodes", ())) > 1:
        raise NotRunnable(f"of `{name}` cannot be told apart")
    traced = traces.traced(nodes[name][0], any_op=context.allow_code)
    # Whatever else the call was given is part of the trace.
    for node in entry.get("inbound_nodes", ()):
        for part in node.values() if isinstance(node, dict) else node:
            if isinstance(part, list) and isinstance(part[-1], dict):
                part[-1] = {k: v for k, v in part[-1].items() if k == "training"}
    entry.update({"class_name": "", "config": {"name": name}, MADE: _layer(traced, name, context)})
    return traced


def revive_whole(config: dict[str, Any] | None, traces: Traces, context: Context) -> keras.Model:
    """A model of one layer, with the saved names for its inputs and outputs."""
    inner = config["config"] if config and isinstance(config.get("config"), dict) else {}
    names = output_names(inner) if "output_layers" in inner else []
    has_masks = (
        config is None
        or not is_functional(config)
        or any(map(_makes_a_mask, nested_layers(config)))
    )
    traced = traces.traced(0, any_op=context.allow_code, served_as=names if has_masks else None)
    name = inner.get("name") or "model"
    given = (
        [one[0] for one in inner.get("input_layers", ()) if isinstance(one, list)] if names else []
    )
    inputs = _inputs(traced.inputs, given)
    outputs = _layer(traced, f"{name}_as_traced", context)(inputs)
    if len(names) > 1 and isinstance(outputs, list):
        named = zip(names, keras.tree.flatten(outputs), strict=True)
        flat = [keras.layers.Identity(name=keras3_name(one))(y) for one, y in named]
        outputs = keras.tree.pack_sequence_as(outputs, flat)
    model = keras.Model(inputs, outputs, name=keras3_name(name))
    vars(model)[ORIGIN] = traced
    return model


def _inputs(structure: Any, names: list[str], key: str | None = None) -> Any:
    if isinstance(structure, list):
        return [_inputs(part, names) for part in structure]
    if "dict" in structure:
        return {key: _inputs(part, names, key) for key, part in structure["dict"].items()}
    number = structure["result"]
    name = key or (names[number] if number < len(names) else f"input_{number + 1}")
    shape, dtype = structure["shape"], structure["dtype"]
    return keras.Input(batch_shape=tuple(shape), dtype=dtype, name=keras3_name(name))


def _layer(traced: Traced, name: str, context: Context) -> TracedLayer:
    layer = TracedLayer(traced.functions, traced.plan, context.allow_code, name=keras3_name(name))
    layer.__dict__[ORIGIN] = traced
    context.note(
        "What has no definition runs as the SavedModel traced it, which needs the TensorFlow "
        "backend. To get your own classes instead, pass them with --custom-objects MODULE."
    )
    if traced.has_own_gradients:
        context.note(
            f"`{name}` has a `tf.custom_gradient`. It now trains with the true gradient of what it "
            "computes, which is the same for swish, but not for a straight-through estimator."
        )
    return layer

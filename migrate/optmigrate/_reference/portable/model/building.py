"""Build the old model from a checked config, and find the variable for each saved array."""

from __future__ import annotations

import collections
import contextlib
import json
import re
from typing import Any, Iterator, List, Tuple

import numpy as np
import tensorflow as tf

from .messages import Arrangement, TooManyWeights

Numbered = List[Tuple[Any, int]]
"""Variables, each with the number of its saved array."""
_LARGE = 1 << 16
_TF1_LEAVES = {"W": "kernel", "w": "kernel", "weights": "kernel", "b": "bias", "biases": "bias"}
_OF_THE_MODEL_ITSELF = "top_level_model_weights"


@contextlib.contextmanager
def blank_variables(limit: int) -> Iterator[None]:
    """Count each variable before it takes memory, and skip the initializers of large ones."""
    asked = [0]

    def create(next_creator: Any, **options: Any) -> Any:
        shape = options.get("shape")
        if shape is None:
            shape = getattr(options.get("initial_value"), "shape", None)
        count = tf.TensorShape(shape).num_elements() or 0
        asked[0] += count
        if asked[0] > limit:
            raise TooManyWeights(asked[0])
        if count >= _LARGE and callable(options.get("initial_value")):
            options["initial_value"] = lambda: tf.zeros(shape, options.get("dtype") or "float32")
        return next_creator(**options)

    # Before TensorFlow 1.13 there is no such scope, but a graph's variables take no memory yet.
    with getattr(tf, "variable_creator_scope", lambda _: contextlib.ExitStack())(create):
        yield


def build(keras: Any, config: dict[str, Any], custom_objects: dict[str, Any], limit: int) -> Any:
    with blank_variables(limit):
        model = keras.models.model_from_json(json.dumps(config), custom_objects)
        if not model.built and config.get("build_input_shape"):
            model.build(tuple(config["build_input_shape"]))
    return model


def all_layers(layer: Any) -> list[Any]:
    """`layer` and the layers inside it, at any depth."""
    if hasattr(layer, "_flatten_layers"):
        return list(layer._flatten_layers())
    found = [layer]
    for holder in found:
        inner = list(getattr(holder, "layers", ())) + list(getattr(holder, "cells", ()))
        inner += [getattr(holder, name, None) for name in ("layer", "backward_layer", "cell")]
        found += [one for one in inner if hasattr(one, "get_config") and one not in found]
    return found


def pair(model: Any, layout: Arrangement) -> Numbered:
    """Each variable of the model with the number of its array."""
    if layout.layers is not None:
        return _complete(model, _by_layer(model, layout.layers))
    if layout.names is not None:
        return _complete(model, _by_name(model, layout.names))
    if layout.nodes is None:
        if layout.count != len(model.weights):
            raise ValueError("it has another number of weights than the source")
        return [(variable, number) for number, variable in enumerate(model.weights)]
    found, errors = [], []
    for root in [0, *layout.members]:
        try:
            found.append(_complete(model, _by_graph(model, layout, root)))
        except ValueError as error:
            errors.append(error)
        if found and root == 0:
            break
    if len(found) != 1:
        raise ValueError("several saved objects fit it; give --object") if found else errors[0]
    return found[0]


def _complete(model: Any, pairs: Numbered) -> Numbered:
    paired = {id(variable) for variable, _ in pairs}
    counters = {id(v) for layer in all_layers(model) if _is_metric(layer) for v in layer.weights}
    for variable in model.weights:
        if _is_numeric(variable) and id(variable) not in paired | counters:
            raise ValueError("the source has no array for " + variable.name)
    return [(variable, array) for variable, array in pairs if _is_numeric(variable)]


def _is_metric(layer: Any) -> bool:
    return hasattr(layer, "update_state") and hasattr(layer, "result")


def _is_numeric(variable: Any) -> bool:
    """A lookup layer lists its table among its weights; the config holds that vocabulary."""
    return isinstance(variable, tf.Variable) and variable.dtype != tf.string


def _by_layer(model: Any, saved: list[tuple[str, list[int]]]) -> Numbered:
    def listed(layer: Any) -> list[Any]:
        if layer is model:
            return list(model._trainable_weights) + list(model._non_trainable_weights)
        return list(layer.trainable_weights) + list(layer.non_trainable_weights)

    layers = [layer for layer in model.layers if layer.weights]
    layers += [model for name, _ in saved if name == _OF_THE_MODEL_ITSELF]
    by_name = {_OF_THE_MODEL_ITSELF if one is model else one.name: one for one in layers}
    if all(name in by_name for name, _ in saved):
        layers = [by_name[name] for name, _ in saved]
    if [len(listed(layer)) for layer in layers] != [len(arrays) for _, arrays in saved]:
        raise ValueError("its layers have other numbers of weights than the source's")
    variables = [variable for layer in layers for variable in listed(layer)]
    return list(zip(variables, [array for _, arrays in saved for array in arrays]))


def _by_name(model: Any, saved: list[str]) -> Numbered:
    """Each variable gets the one saved name that ends in the longest part of its own."""
    endings = collections.defaultdict(list)
    for number, name in enumerate(saved):
        for ending in _endings(name):
            endings[ending].append(number)
    pairs = []
    for variable in model.weights:
        found = (endings[ending] for ending in _endings(variable.name.partition(":")[0]))
        numbers = next(filter(None, found), [])
        pairs += [(variable, numbers[0])] if len(numbers) == 1 else []
    return pairs


def _endings(name: str) -> list[str]:
    """`a/b/W` gives `a/b/kernel` and `b/kernel`."""
    *scopes, leaf = name.split("/")
    leaf = _TF1_LEAVES.get(leaf, leaf)
    return ["/".join([*scopes[start:], leaf]) for start in range(max(len(scopes), 1))]


def _by_graph(model: Any, layout: Arrangement, root: int) -> Numbered:
    nodes, by_class = layout.nodes or [], layout.by_class
    pairs, queue, seen = [], [(model, root)], {root}
    for holder, number in queue:
        array, children = nodes[number]
        if array is not None:
            pairs.append((holder, array))
        for name, child in children.items():
            # These count a Sequential's input only if it was given as a layer, so they can be off
            # by one. Each layer that has weights is also there as `layer_with_weights-N`.
            if not by_class and re.fullmatch(r"layer-\d+", name):
                continue
            member = _filed(holder, name) if by_class else _tracked(holder, name)
            if member is not None and child not in seen:
                seen.add(child)
                queue.append((member, child))
    return pairs


def _tracked(holder: Any, name: str) -> Any:
    return holder._lookup_dependency(name) if hasattr(holder, "_lookup_dependency") else None


def _filed(holder: Any, name: str) -> Any:
    if isinstance(holder, dict):
        holder = list(holder.values())
    if isinstance(holder, (list, tuple)):
        return _by_class(holder).get(name)
    if name == "vars":
        return list(holder._trainable_weights) + list(holder._non_trainable_weights)
    return holder.layers if name == "layers" else vars(holder).get(name)


def _by_class(members: Any) -> dict[str, Any]:
    named = {str(number): member for number, member in enumerate(members)}
    counts: dict[str, int] = collections.Counter()
    for member in members:
        # As Keras spells it: Conv2DTranspose is conv2d_transpose, and ReLU is re_lu.
        words = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", type(member).__name__)
        kind = words.lower()
        named[f"{kind}_{counts[kind]}" if counts[kind] else kind] = member
        counts[kind] += 1
    return named


def assign(keras: Any, variable: Any, value: np.ndarray) -> None:
    value = np.asarray(value, variable.dtype.base_dtype.as_numpy_dtype)
    if list(value.shape) != variable.shape.as_list():
        raise ValueError(f"{variable.name} has another shape than its array")
    keras.backend.set_value(variable, value)


def finalize(model: Any) -> None:
    """Normalization layers compute with copies of their weights."""
    for layer in all_layers(model):
        if type(layer).__name__ == "Normalization" and hasattr(layer, "finalize_state"):
            layer.finalize_state()

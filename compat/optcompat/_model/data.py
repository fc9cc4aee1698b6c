"""Inputs, targets and weights in the forms that Keras 2 took."""

import warnings
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._model import unfed
from optcompat._model.outputs import graph_of, layer_names


def as_arrays(data: Any, era: Era) -> Any:
    """Plain lists and pandas objects become arrays, and lists of arrays become tuples."""
    if isinstance(data, list) and data and _is_plain(data):
        if not (era.has(Trait.LISTS_HOLD_INPUTS) and isinstance(data[0], list)):
            return _as_array(np.asarray(data))
        data = [np.asarray(part) for part in data]  # One list for each input.
    if isinstance(data, Mapping):
        kind = OrderedDict if isinstance(data, OrderedDict) else dict
        return kind((key, as_arrays(part, era)) for key, part in data.items())
    if type(data) in (list, tuple):
        parts = tuple(as_arrays(part, era) for part in data)
        return parts[0] if era.has(Trait.LISTS_HOLD_INPUTS) and len(parts) == 1 else parts
    return _as_array(data)


def _is_plain(data: Any) -> bool:
    if isinstance(data, list):
        return bool(data) and _is_plain(data[0])
    return isinstance(data, int | float | str | bytes | np.generic)


def _as_array(data: Any) -> Any:
    if hasattr(data, "chunks") and len(data.shape) == 1:  # On disk, it cannot be made a column.
        data = np.asarray(data)
    if hasattr(data, "to_numpy"):
        data = data.to_numpy()
        data = data[:, None] if data.ndim == 1 else data
    if isinstance(data, np.ndarray) and data.dtype == object:
        is_text = data.size and isinstance(data.flat[0], str | bytes)
        return data if is_text else np.array(data.tolist(), keras.config.floatx())
    return data


def inputs_for(model: Any, x: Any, era: Era, targets: Any = None) -> Any:
    x, graph = as_arrays(x, era), graph_of(model)
    inputs, not_fed = unfed.inputs_of(model)
    if not_fed and not inputs and all(one is None for one in tree.flatten(x)):
        return unfed.nothing(1 if targets is None else len(tree.flatten(targets)[0]))
    if (
        era.has(Trait.LISTS_HOLD_INPUTS)
        and isinstance(x, Mapping)
        and all(one.name in x for one in inputs)
    ):
        x = as_arrays([x[one.name] for one in inputs], era) if inputs else x
    if len(inputs) == 1 and isinstance(x, tuple) and not isinstance(graph._inputs_struct, Mapping):
        # Keras 3 warns about `[x]`. Standalone Keras took a longer list as one of samples.
        if len(x) == 1:
            x = x[0]
        elif era.has(Trait.LISTS_HOLD_INPUTS):
            x = np.asarray(x)
    if era.has(Trait.LISTS_HOLD_INPUTS) and all(len(one.shape) > 1 for one in inputs):
        x = tree.map_structure(lambda a: a[:, None] if getattr(a, "ndim", 0) == 1 else a, x)
    return x


def class_weights_of(model: Any, class_weight: Any) -> Any:
    """A dict of classes, a tuple with one or None for each output, or None.

    Up to TensorFlow 2.1, anything else was ignored, such as "auto" or scikit-learn's array.
    """
    if isinstance(class_weight, Mapping):
        if not any(isinstance(value, Mapping) for value in class_weight.values()):
            return class_weight or None
        class_weight = [class_weight.get(name) for name in layer_names(model)]
    if isinstance(class_weight, list | tuple):
        found = tuple(one if isinstance(one, Mapping) else None for one in class_weight)
        if any(found):
            return found if len(found) > 1 else found[0]
    return None


def weights_for(model: Any, y: Any, sample_weight: Any, class_weight: Any, era: Era) -> Any:
    """The sample weights with the classes' weights in them."""
    if class_weight is None:
        return sample_weight
    if not tree.is_nested(y):
        if isinstance(class_weight, tuple):  # For one output, a longer list was ignored.
            return sample_weight
        return _weighted(y, sample_weight, class_weight, era)
    names = layer_names(model)
    targets, weights = (
        [part.get(name) for name in names] if isinstance(part, Mapping) else part
        for part in (y, sample_weight)
    )
    if len(targets) > 1 and not isinstance(class_weight, tuple):
        remedy = (
            "The model has several outputs, so `class_weight` must say which it is for, as in "
            f"{{{(names or ['name'])[0]!r}: {{0: 1.0, 1: 3.0}}}}."
        )
        if not era.has(Trait.FLAT_CLASS_WEIGHT_IGNORED):
            raise ValueError(remedy)
        warnings.warn(f"`class_weight` is ignored, as it was in Keras 2. {remedy}", stacklevel=2)
        return sample_weight
    classes = class_weight if isinstance(class_weight, tuple) else (class_weight,)
    weights = weights if tree.is_nested(weights) else [weights] * len(targets)
    return tuple(_weighted(*each, era) for each in zip(targets, weights, classes, strict=True))


def _weighted(y: Any, sample_weight: Any, class_weight: Any, era: Era) -> Any:
    if class_weight is None or (
        era.has(Trait.SAMPLE_WEIGHT_OVERRIDES_CLASSES) and sample_weight is not None
    ):
        return sample_weight
    labels = np.asarray(y)
    if labels.ndim > 1:
        labels = labels.argmax(-1) if labels.shape[-1] > 1 else labels[..., 0]
    whole = np.trunc if era.has(Trait.CLASS_LABELS_CUT_DOWN) else np.round
    classes, places = np.unique(whole(labels.astype(float)).astype(int), return_inverse=True)
    by_class = {int(key): value for key, value in class_weight.items()}
    if missing := [int(one) for one in classes if one not in by_class]:
        raise ValueError(f"The targets hold the classes {missing}, which `class_weight` lacks.")
    table = np.array([by_class[one] for one in classes], keras.config.floatx())
    weights = table[places].reshape(labels.shape)
    if sample_weight is None:
        return weights
    given = np.asarray(sample_weight, weights.dtype)
    return weights * given.reshape(given.shape[: weights.ndim] + (1,) * (weights.ndim - given.ndim))


def weighted_dataset(dataset: Any, class_weight: Mapping[Any, float], era: Era) -> Any:
    """A `tf.data.Dataset` with the classes' weights in its sample weights."""
    import tensorflow as tf

    by_class = {int(key): float(value) for key, value in class_weight.items()}
    if sorted(by_class) != list(range(len(by_class))):
        raise ValueError(f"`class_weight` must have each class from 0 on, not {sorted(by_class)}.")
    table = tf.constant([by_class[one] for one in range(len(by_class))], keras.config.floatx())

    def weigh(*batch: Any) -> Any:
        x, y, given = keras.utils.unpack_x_y_sample_weight(batch)
        if tree.is_nested(y):
            raise ValueError("With a dataset, `class_weight` is only for a model with one output.")
        labels = tf.cast(y, "float32")
        if labels.shape.rank > 1:
            largest = tf.cast(tf.argmax(labels, -1), "float32")
            labels = tf.where(tf.shape(labels)[-1] > 1, largest, labels[..., 0])
        labels = labels if era.has(Trait.CLASS_LABELS_CUT_DOWN) else tf.round(labels)
        weights = tf.gather(table, tf.cast(labels, "int32"))
        if given is not None:  # A dataset's ops are TensorFlow's on every backend.
            axes = given.shape.rank, weights.shape.rank
            given = given[..., 0] if axes[0] > axes[1] else given
            given = given[(..., *[None] * (axes[1] - axes[0]))]
            weights *= tf.cast(given, weights.dtype)
        return x, y, weights

    return dataset.map(weigh)


def as_batch(model: Any, batch: Any, class_weight: Any, era: Era) -> Any:
    """What a generator or a Sequence gave, as a step takes it."""
    if not isinstance(batch, list | tuple):
        return inputs_for(model, batch, era)
    if len(batch) > 3:  # Only a model's own `train_step` can know what this is.
        return as_arrays(tuple(batch), era)
    x, y, weights = keras.utils.unpack_x_y_sample_weight(tuple(batch))
    y, weights = as_arrays(y, era), as_arrays(weights, era)
    weights = weights_for(model, y, weights, class_weight, era)
    return keras.utils.pack_x_y_sample_weight(inputs_for(model, x, era), y, weights)

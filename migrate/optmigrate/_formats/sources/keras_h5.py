"""Whole-model and weights-only .h5 files, in the layout with `layer_names`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from optcatalog.eras import Release
from optmigrate._errors import SourceError, damaged
from optmigrate._formats.interface import Probe, SourceFormat
from optmigrate._formats.parsing.hdf5 import MAGIC, Hdf5, open_hdf5
from optmigrate._formats.sources import keras_zip
from optmigrate._saved import configs, slots_by_name, stamp
from optmigrate._saved.names import MOVING_STATISTICS, unnumbered
from optmigrate._saved.notes import Unused
from optmigrate._saved.slots_by_position import tie_slots
from optmigrate._saved.state import (
    MODEL_ITSELF,
    Family,
    Format,
    Layout,
    SavedLayer,
    SavedOptimizer,
    SavedState,
    Tensor,
    step_count,
)

_STEP_NAMES = ("iter", "iteration", "iterations")
_LAST_TO_SORT_ITS_WEIGHTS = (2, 0, 5)


def read(probe: Probe) -> SavedState:
    path, file = probe.path, open_hdf5(probe.path)
    if "model_weights" in file.groups or {"layer_names", "layer_names0"} & set(file.groups[""]):
        saved = read_groups(path, file)
    elif keras_zip.has_its_layout(file):
        saved = keras_zip.read_weights(path, file)
    else:
        raise SourceError(
            f"{path} is an HDF5 file, but holds no Keras model or weights.",
            "Give a file that `model.save` or `model.save_weights` wrote.",
        )
    text = file.groups[""].get(stamp.ATTRIBUTE)
    return replace(saved, stamp=stamp.Stamp.parse(text), by_keras3=True) if text else saved


def read_groups(path: Path, file: Hdf5) -> SavedState:
    """Standalone Keras pickled a model as the same groups."""
    attributes = file.groups[""]
    base = "model_weights" if "model_weights" in file.groups else ""
    about = {**file.groups[base], **attributes}
    version = str(about["keras_version"]) if "keras_version" in about else None
    model_config, training_config = (
        configs.parse(path, name.replace("_", " "), attributes[name])
        if name in attributes
        else None
        for name in ("model_config", "training_config")
    )
    layers = [
        SavedLayer(name, weights)
        for name in (*_names(file.groups[base], "layer_names"), MODEL_ITSELF)
        if (weights := _listed(path, file, f"{base}/{name}".lstrip("/"), name != MODEL_ITSELF))
    ]
    saved = SavedState(
        path,
        Format.H5_MODEL if model_config else Format.H5_WEIGHTS,
        Layout.LAYERS,
        (path,),
        version,
        Release.parse(version).era is None,
        model_config,
        training_config,
        weights=tuple(weight for layer in layers for weight in layer.weights),
        layers=tuple(layers),
    )
    state = _listed(path, file, "optimizer_weights", required=False)
    optimizer = configs.optimizer_in(training_config, version)
    if optimizer is not None:
        saved = replace(saved, optimizers=(_with_state(optimizer, state, saved),))
    listed = {tensor.key for tensor in (*saved.weights, *(state if optimizer else ()))}
    skipped = {t: Unused.UNLISTED for t in file.tensors.values() if t.key not in listed}
    saved = replace(saved, skipped=skipped)
    return _unflipped(saved) if about.get("backend") == "theano" else saved


def _names(attributes: Mapping[str, Any], name: str) -> list[str]:
    """A list too long for one attribute is split over `name0`, `name1` and so on."""
    if name in attributes:
        return list(attributes[name])
    parts = takewhile(attributes.__contains__, (f"{name}{i}" for i in count()))
    return [item for part in parts for item in attributes[part]]


def _listed(path: Path, file: Hdf5, group: str, required: bool) -> tuple[Tensor, ...]:
    if required and group not in file.groups:
        raise damaged(path, f"`{group}` is listed but missing")
    tensors = []
    for name in _names(file.groups.get(group, {}), "weight_names"):
        key = "/".join(filter(None, f"{group}/{name}".split("/")))
        if key not in file.tensors:
            # Keras leaves such a file when two variables have the same name.
            raise damaged(path, f"`{key}` is listed but missing, as after a save that failed")
        found = file.tensors[key]
        tensors.append(Tensor(key, name.removesuffix(":0"), found.shape, found.dtype, found.read))
    if len({tensor.key for tensor in tensors}) < len(tensors):
        raise damaged(path, f"`{group}` lists a name twice, as after a save that failed")
    return tuple(tensors)


def _with_state(
    optimizer: SavedOptimizer, state: Sequence[Tensor], saved: SavedState
) -> SavedOptimizer:
    if not state:
        return optimizer
    optimizer = replace(optimizer, listed=tuple(state))
    if optimizer.family is Family.STANDALONE:
        return _standalone(optimizer, state, saved)
    weights = slots_by_name.copies_removed(saved.weights)
    index = slots_by_name.WeightIndex(weights, by_tail=saved.by_keras3)
    names = {t: unnumbered(t.leaf) for t in state if not t.shape}
    steps = [tensor for tensor, name in names.items() if name in _STEP_NAMES]
    rest = [tensor for tensor in state if tensor not in steps]
    optimizer = replace(optimizer, iterations=step_count(steps[0]) if steps else None)
    if optimizer.family is Family.KERAS3 and "iteration" in names.values():
        return replace(optimizer, unbound=tuple(state))
    if optimizer.family is Family.NEW and not optimizer.by_optcompat:
        slots = slots_by_name.tie_new(rest, index, optimizer.class_name)
        return replace(optimizer, slots=slots or {}, unbound=tuple(rest if slots is None else ()))
    slots, rest = slots_by_name.tie_v2(rest, index)
    scalars = {names[t]: float(t.read()) for t in rest if t in names}
    if optimizer.loss_scale and "current_loss_scale" in scalars:  # Only optcompat saves it here.
        now, steps_since = scalars.pop("current_loss_scale"), int(scalars.pop("good_steps", 0))
        scale = replace(optimizer.loss_scale, current_scale=now, good_steps=steps_since)
        optimizer = replace(optimizer, loss_scale=scale)
    scalars = {name: value for name, value in scalars.items() if name not in optimizer.settings}
    unbound = tuple(tensor for tensor in rest if tensor not in names)
    why = f"`{unbound[0].name}` does not name exactly one of the weights" if unbound else None
    return replace(optimizer, slots=slots, scalars=scalars, unbound=unbound, ambiguity=why)


def _standalone(
    optimizer: SavedOptimizer, state: Sequence[Tensor], saved: SavedState
) -> SavedOptimizer:
    """The slots have no names. They follow the weights that were trainable at `compile`."""
    # Keras 2.0 counted its steps in a float, which only a scalar weight's slot could look like.
    if not state[0].shape and (state[0].dtype.kind == "i" or saved.weights[0].shape):
        optimizer, state = replace(optimizer, iterations=step_count(state[0])), state[1:]
    frozen = set(_frozen_layers(saved.model_config))
    learnt, unfrozen = [], []
    for layer in saved.layers:
        for scopes, members in groupby(layer.weights, lambda w: w.scopes):
            group = [
                weight for weight in members if unnumbered(weight.leaf) not in MOVING_STATISTICS
            ]
            learnt.append(group)
            if not frozen & {layer.name, *scopes}:
                unfrozen.append(group)
    orders = [unfrozen, learnt]
    if Release.parse(saved.keras_version or "1.0").version <= _LAST_TO_SORT_ITS_WEIGHTS:
        orders = [_sorted_by_name(order) for order in orders]
    # A custom layer can have a weight that is not trained beside some that are.
    orders.append([[weight] for group in orders[0] for weight in group])
    return tie_slots(replace(optimizer, unbound=tuple(state)), *orders) if state else optimizer


def _sorted_by_name(groups: Sequence[Sequence[Tensor]]) -> list[list[Tensor]]:
    weights = sorted((w for group in groups for w in group), key=lambda w: f"{w.name}:0")
    return [list(group) for _, group in groupby(weights, lambda w: w.scopes)]


def _layer_entries(config: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """The class and the config of each layer, those in nested models and wrappers included."""
    named = (entry for entry in configs.objects_in(config) if "name" in entry["config"])
    return ((str(entry["class_name"]), entry["config"]) for entry in named)


def _frozen_layers(model_config: Mapping[str, Any] | None) -> Iterator[str]:
    return (c["name"] for _, c in _layer_entries(model_config) if c.get("trainable") is False)


def _unflipped(saved: SavedState) -> SavedState:
    """Theano convolves where TensorFlow correlates, so its kernels and their slots are mirrored."""
    local = {c["name"] for name, c in _layer_entries(saved.model_config) if "Conv" not in name}
    nested = {c["name"] for _, c in _layer_entries(saved.model_config) if "layer" in c}
    kernels = {
        weight
        for weight in saved.weights
        if len(weight.shape) > 2
        and "kernel" in weight.leaf
        and weight.name.rpartition("/")[0] not in local - nested
    }
    if not kernels:
        return saved

    def flipped(tensor: Tensor) -> Tensor:
        axes = tuple(range(len(tensor.shape) - 2))
        return replace(tensor, read=lambda: np.flip(tensor.read(), axes).copy())

    # In the bare list of an optimizer's arrays, only its shape shows a kernel's slot.
    shapes = {kernel.shape for kernel in kernels}
    new = {w: flipped(w) if w in kernels else w for w in saved.weights}
    optimizers = [
        replace(
            optimizer,
            slots={
                name: {new[w]: flipped(s) if w in kernels else s for w, s in column.items()}
                for name, column in optimizer.slots.items()
            },
            listed=tuple(flipped(t) if t.shape in shapes else t for t in optimizer.listed),
        )
        for optimizer in saved.optimizers
    ]
    return replace(
        saved,
        weights=tuple(new.values()),
        layers=tuple(SavedLayer(x.name, tuple(new[w] for w in x.weights)) for x in saved.layers),
        optimizers=tuple(optimizers),
        notes=(f"Theano wrote this file, so {len(kernels)} convolution kernels were mirrored.",),
    )


SOURCE = SourceFormat(lambda probe: probe.head.startswith(MAGIC), read)

"""A whole-model .h5 file. tf-keras builds its optimizer from the config and fills it in order."""

import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from optmigrate._formats.destinations.tf_keras import successor
from optmigrate._formats.parsing.file_window import FileWindow
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.names import NEVER_TRAINED, unnumbered
from optmigrate._saved.notes import some
from optmigrate._saved.slots_by_name import copies_removed
from optmigrate._saved.state import MODEL_ITSELF, SavedOptimizer, SavedState, Tensor, label

_NAMES_IN_ONE_ATTRIBUTE = 64_000
"""Bytes. HDF5 limits an object's header to 64 KiB, so Keras splits longer lists."""
_LEARNT = ("kernel", "bias", "gamma", "beta", "embeddings", "alpha", "scale")


def write_h5(
    saved: SavedState, destination: Path, optimizer: SavedOptimizer | None, transfer: Transfer
) -> list[str]:
    notes: list[str] = []
    state: list[tuple[str, Tensor]] = []
    configs = {"model_config": with_old_defaults(saved.model_config)}
    if optimizer is not None:
        configs["training_config"] = {
            **(saved.training_config or {}),
            "optimizer_config": _optimizer_config(optimizer),
        }
        trained = _trainable(saved, optimizer, notes)
        listed, frozen = successor.entries(optimizer, trained)
        steps = successor.scalar("iteration", optimizer.iterations or 0, "int64")
        state = [("iteration", steps), *((entry.name, entry.value) for entry in listed)]
        notes += [*frozen, *successor.differences(optimizer, trained), *_not_carried(optimizer)]

    def read(tensor: Tensor) -> np.ndarray:
        window.check()  # Stop on a full disk, before HDF5 reads back what was not written.
        return transfer.read(tensor)

    with io.FileIO(destination, "w+") as raw, h5py.File(window := FileWindow(raw, 0), "w") as file:
        weights = file.create_group("model_weights")
        for group in (file, weights):
            group.attrs.update(keras_version=saved.keras_version or "2.4.0", backend="tensorflow")
        file.attrs.update({name: json.dumps(config) for name, config in configs.items()})
        names = [layer.name for layer in saved.layers if layer.name != MODEL_ITSELF]
        _put_names(weights, "layer_names", names)
        for layer in saved.layers:
            named = [(weight.name, weight) for weight in layer.weights]
            _put_arrays(weights.require_group(layer.name), named, read)
        if state:
            _put_arrays(file.create_group("optimizer_weights"), state, read)
    window.check()
    if saved.skipped:
        notes.append(f"Left behind {some(map(label, saved.skipped))}: no layer lists them.")
    return notes


def with_old_defaults(config: Any) -> Any:
    """A copy of a model config in which tf-keras takes a GRU for what it was before 2.1.5."""
    if isinstance(config, list):
        return [with_old_defaults(item) for item in config]
    if not isinstance(config, Mapping):
        return config
    copy = {key: with_old_defaults(value) for key, value in config.items()}
    if copy.get("class_name") in ("GRU", "GRUCell"):
        copy["config"].setdefault("reset_after", False)
    return copy


def _optimizer_config(optimizer: SavedOptimizer) -> dict[str, Any]:
    config = {**successor.arguments(optimizer), "is_legacy_optimizer": False}
    return {"class_name": f"Custom>{optimizer.class_name}", "config": config}


def _not_carried(optimizer: SavedOptimizer) -> Iterator[str]:
    if optimizer.has_momentum_product and optimizer.iterations:
        yield (
            "tf-keras does not read Nadam's momentum product from an .h5 file. After loading, call "
            f"model.optimizer._u_product.assign({optimizer.scalars['momentum_cache']:.8g})."
        )
    if optimizer.loss_scale:
        yield (
            "tf-keras resets a 2.11+ optimizer that it loads inside a LossScaleOptimizer, so the "
            "file holds it bare. Load it before you set a float16 policy, then compile again "
            "with LossScaleOptimizer(model.optimizer)."
        )


def _frozen(config: Any, inherited: bool = False) -> Iterator[str]:
    """The names of the layers that tf-keras will not train."""
    if isinstance(config, Mapping):
        inherited = inherited or config.get("trainable") is False
        if inherited and isinstance(config.get("name"), str):
            yield config["name"]
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from _frozen(item, inherited)


def _trainable(saved: SavedState, optimizer: SavedOptimizer, notes: list[str]) -> list[Tensor]:
    """`trainable_variables` of the loaded model. Each layer of the file lists its own first."""
    frozen = set(_frozen(saved.model_config))
    present = {layer.name for layer in saved.layers}
    owners = optimizer.weights_with_slots()
    found, unsure = [], []
    for layer in saved.layers:
        for weight in layer.weights:
            scopes = set(weight.scopes) - present
            # A session's second `dense_1` made variables called `dense_1_1/kernel`.
            again = {unnumbered(scope) for scope in scopes if unnumbered(scope)[-1:].isdigit()}
            leaf = unnumbered(weight.leaf)
            if frozen & {layer.name, *scopes, *again}:
                continue
            if weight in owners or leaf.endswith(_LEARNT):
                found.append(weight)
            elif leaf not in NEVER_TRAINED:
                unsure.append(weight)
    if unsure:
        notes.append(f"{some(map(label, unsure))} had no slots, and are taken to be not trainable.")
    return copies_removed(found)


def _put_names(group: h5py.Group, attribute: str, names: Sequence[str]) -> None:
    encoded = np.array([name.encode() for name in names], "S")
    size = max(1, _NAMES_IN_ONE_ATTRIBUTE // max(1, encoded.itemsize))
    if len(encoded) <= size:
        group.attrs[attribute] = encoded
        return
    for number, start in enumerate(range(0, len(encoded), size)):
        group.attrs[f"{attribute}{number}"] = encoded[start : start + size]


def _put_arrays(
    group: h5py.Group, arrays: Sequence[tuple[str, Tensor]], read: Callable[[Tensor], np.ndarray]
) -> None:
    names: list[str] = []
    for name, tensor in arrays:
        name = name.strip("/")
        # Two variables can have one name, and here only their order matters.
        names.append(f"{name}:{len(names) if f'{name}:0' in group else 0}")
        group.create_dataset(names[-1], data=read(tensor))
    _put_names(group, "weight_names", names)

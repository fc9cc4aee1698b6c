"""`load_model`, `load_weights` and `tf.train.Checkpoint`, reading through the converter."""

import os
import warnings
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from optcatalog.api.paths import arguments_of
from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._shims.arguments import translate
from optcompat._shims.behaviours import backups
from optcompat._shims.modules import put, submodules
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._api.load_model import load_model as load_any_model
from optmigrate._api.model_from_json import model_from_config, model_from_json
from optmigrate._api.restore import restore
from optmigrate._api.saving import was_saved_here
from optmigrate._errors import MigrationWarning
from optmigrate._formats.reading import read
from optmigrate._formats.sources.backup import how_to_resume
from optmigrate._saved.report import warn
from optmigrate._urls import Given, location

_stock_load_weights = keras.Model.load_weights


def install(patches: Patches, era: Era, *, allow_code: bool) -> None:
    def load_model(filepath: Given, *args: Any, **kwargs: Any) -> Any:
        trusted = allow_code or was_saved_here(filepath)
        return load_any_model(filepath, *args, target="compat", allow_code=trusted, **kwargs)

    def load_weights(model: keras.Model, *args: Any, **kwargs: Any) -> Any:
        row = arguments_of("keras.Model.load_weights", era)
        assert row is not None
        given = translate(row, args, kwargs)[1]
        filepath = given.pop("filepath")
        given.pop("options", None)
        if os.fspath(filepath).endswith(".weights.json"):  # Shards, which only Keras 3 writes.
            return _stock_load_weights(model, filepath, **given)
        is_by_paths = os.fspath(filepath).endswith((".weights.h5", ".keras"))
        status = restore(
            filepath,
            model,
            allow_missing=_is_checkpoint(filepath),
            weights_only=is_by_paths and not era.has(Trait.OPTIMIZER_IN_WEIGHT_FILES),
            **given,
        )
        # Keras 2 took what matched from a checkpoint, but raised if nothing did.
        return status.assert_nontrivial_match() if _is_checkpoint(filepath) else status

    patches.replace(backups, resume_keras2_backup=_resume_backup)
    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, load_model=load_model)
    for rebuild in (model_from_config, model_from_json):
        put(patches, f"keras.models.{rebuild.__name__}", partial(rebuild, allow_code=allow_code))
    patches.replace(keras.Model, load_weights=load_weights)
    for module in {tf.train, tf.compat.v2.train}:
        patches.replace(module, Checkpoint=Checkpoint)


def _resume_backup(backup: Any, folder: str) -> int:
    saved = read(folder)
    assert saved.resume_at is not None
    epoch, batch = saved.resume_at
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MigrationWarning)
        status = restore(folder, backup.model, allow_missing=True)
    notes = [note for note in status.notes if note != how_to_resume(epoch, batch)]
    is_whole = backup.save_freq == "epoch" or batch + 1 == backup.params["steps"]
    if not is_whole:
        notes.append(f"Epoch {epoch + 1} starts over, though {batch + 1} of its steps were done.")
    warn(notes)
    return epoch + 1 if is_whole else epoch


def _is_checkpoint(path: Any) -> bool:
    """Keras 2 took what matched from a checkpoint, but wanted an HDF5 file to match whole."""
    return not location(path).is_file()

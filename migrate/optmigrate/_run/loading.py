"""`load_model`, `load_weights` and `tf.train.Checkpoint`, reading through the converter."""

import os
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from optcatalog.api.paths import arguments_of
from optcatalog.eras import ERAS
from optcompat._shims.arguments import translate
from optcompat._shims.modules import put, submodules
from optcompat._shims.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._api.load_model import load_model as load_any_model
from optmigrate._api.model_from_json import model_from_config, model_from_json
from optmigrate._api.restore import restore
from optmigrate._api.saving import was_saved_here

_stock_load_weights = keras.Model.load_weights


def install(patches: Patches, era: str, *, allow_code: bool) -> None:
    def load_model(filepath: Any, *args: Any, **kwargs: Any) -> Any:
        trusted = allow_code or was_saved_here(filepath)
        return load_any_model(filepath, *args, target="compat", allow_code=trusted, **kwargs)

    def load_weights(model: Any, *args: Any, **kwargs: Any) -> Any:
        row = arguments_of("keras.Model.load_weights", ERAS[era])
        assert row is not None
        given = translate(row, args, kwargs)[1]
        filepath = given.pop("filepath")
        given.pop("options", None)
        if os.fspath(filepath).endswith(".weights.json"):  # Shards, which only Keras 3 writes.
            return _stock_load_weights(model, filepath, **given)
        # Keras 2.12 gave these two formats the optimizer's state.
        weights_only = era != "tf2.15" and os.fspath(filepath).endswith((".weights.h5", ".keras"))
        return restore(
            filepath,
            model,
            allow_missing=_is_checkpoint(filepath),
            weights_only=weights_only,
            **given,
        )

    def resume(backup: Any, logs: Any = None) -> None:
        # The backup is a file of Keras 3's, and its optimizer counts in every era.
        vars(backup.model)["load_weights"] = partial(_stock_load_weights, backup.model)
        try:
            stock_resume(backup, logs)
        finally:
            del vars(backup.model)["load_weights"]

    stock_resume = keras.callbacks.BackupAndRestore.on_train_begin
    patches.set(keras.callbacks.BackupAndRestore, on_train_begin=resume)
    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, load_model=load_model)
    for rebuild in (model_from_config, model_from_json):
        put(patches, f"keras.models.{rebuild.__name__}", partial(rebuild, allow_code=allow_code))
    patches.set(keras.Model, load_weights=load_weights)
    for module in {tf.train, tf.compat.v2.train}:
        patches.set(module, Checkpoint=Checkpoint)


def _is_checkpoint(path: Any) -> bool:
    """Keras 2 took what matched from a checkpoint, but wanted an HDF5 file to match whole."""
    return not os.path.isfile(path)

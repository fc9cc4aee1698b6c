"""BackupAndRestore never passes over a backup of Keras 2, and deletes only its own files."""

import functools
import json
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import file_utils

_KERAS2_FOLDER = "chief"
_BUILD_CONFIG = "build_config.json"


def resume_keras2_backup(backup: Any, folder: str) -> int:
    """Restores the model and gives the next epoch. `optmigrate run` puts its reader here."""
    raise UnsupportedError(
        f"{folder} is a backup that Keras 2 wrote, and training would start again from epoch 0. "
        "Start the program with `optmigrate run` until it has finished one more epoch, or delete "
        "that folder to start afresh."
    )


def _restore(stock: Stock, backup: Any, logs: Any = None) -> None:
    model, folder = backup.model, str(backup.backup_dir)
    if file_utils.exists(backup._weights_path):
        if not model.built:  # Keras 2 restored each weight when the first step made it.
            _build(model, file_utils.join(folder, _BUILD_CONFIG))
        # Under `run`, `load_weights` would leave out the optimizer, as most eras did.
        vars(model)["load_weights"] = functools.partial(keras.saving.load_weights, model)
        try:
            stock(backup, logs)
        finally:
            del vars(model)["load_weights"]
    elif file_utils.exists(file_utils.join(folder, _KERAS2_FOLDER, "checkpoint")):
        next_epoch = resume_keras2_backup(backup, file_utils.join(folder, _KERAS2_FOLDER))
        model._initial_epoch = backup._current_epoch = next_epoch


def _build(model: keras.Model, config_path: str) -> None:
    if file_utils.exists(config_path):
        with file_utils.File(config_path, "r") as file:
            model.build_from_config(json.loads(file.read()))
    else:  # It has a `train_step`, and is never called itself.
        model.built = all(layer.built for layer in model.layers)


def _save(stock: Stock, backup: Any) -> None:
    model, config = backup.model, backup.model.get_build_config()
    model.built = True
    stock(backup)
    if config:
        with file_utils.File(file_utils.join(str(backup.backup_dir), _BUILD_CONFIG), "w") as file:
            file.write(json.dumps(config))


def _finish(backup: Any, logs: Any = None) -> None:
    """Keras 3 deletes the whole folder, in which programs keep other things too."""
    backup.model._initial_epoch = None  # Or a later `fit` would start from it as well.
    if not backup.delete_checkpoint:
        return
    folder = str(backup.backup_dir)
    if file_utils.exists(old := file_utils.join(folder, _KERAS2_FOLDER)):
        file_utils.rmtree(old)
    own = [backup._weights_path, backup._training_metadata_path]
    for path in (*own, *(f"{one}.bkp" for one in own), file_utils.join(folder, _BUILD_CONFIG)):
        if file_utils.exists(path):
            file_utils.remove(path)


def install(patches: Patches, era: Era) -> None:
    callback = keras.callbacks.BackupAndRestore
    patches.wrap(callback, "on_train_begin")(_restore)
    patches.wrap(callback, "_save_model")(_save)
    patches.replace(callback, on_train_end=_finish)

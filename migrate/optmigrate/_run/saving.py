"""Keras's calls that save, for the names and arguments that Keras 2 took."""

import functools
import os
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import submodules
from optmigrate._api.originals import keep_checkpoint
from optmigrate._api.saving import ANY_NAME, save_model, save_weights
from optmigrate._api.saving_folders import save_folder, save_object
from optmigrate._urls import Given, location


def install(patches: Patches, era: Era) -> None:
    save = _as_hdf5(save_model) if era.has(Trait.MODELS_ALWAYS_AS_HDF5) else save_model
    weights = _as_hdf5(save_weights) if era.has(Trait.HDF5_UNDER_ANY_NAME) else save_weights
    patches.replace(keras.Model, save=save, save_weights=weights)
    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, save_model=save)

    @patches.wrap(keras.callbacks.ModelCheckpoint, "__init__")
    def take_any_name(
        stock: Any, callback: Any, filepath: Given, *args: Any, **kwargs: Any
    ) -> None:
        stock(callback, ANY_NAME, *args, **kwargs)
        callback.filepath = os.fspath(filepath)

    for module in {tf.saved_model, tf.compat.v1.saved_model, tf.compat.v2.saved_model}:
        patches.wrap(module, "save")(_export)

    @patches.wrap(tf.train.CheckpointManager, "save")
    def keep_latest(stock: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
        """The manager deletes old checkpoints, and in time the last one that Keras 2 wrote."""
        if manager.latest_checkpoint:
            keep_checkpoint(manager.latest_checkpoint)
        return stock(manager, *args, **kwargs)


def _export(
    stock: Stock, obj: object, export_dir: Given, signatures: Any = None, options: Any = None
) -> None:
    """`tf.saved_model.save`."""
    folder = location(os.fsdecode(export_dir))
    if isinstance(obj, keras.Model):
        save_folder(obj, folder, signatures=signatures, options=options, must_serve=True)
    else:
        save_object(obj, folder, signatures, options)


def _as_hdf5(save: Callable[..., None]) -> Callable[..., None]:
    """Writes one HDF5 file, whatever its name."""

    @functools.wraps(save)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        save(*args, **{"save_format": "h5", **kwargs})

    return wrapper

"""Keras's calls that save, for the names and arguments that Keras 2 took."""

import functools
import os
from collections.abc import Callable
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import submodules
from optmigrate._api.saving import ANY_NAME, save_model, save_weights


def install(patches: Patches, era: Era) -> None:
    save, weights = (_as_hdf5(f) if era.standalone else f for f in (save_model, save_weights))
    patches.set(keras.Model, save=save, save_weights=weights)
    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, save_model=save)

    @patches.wrap(keras.callbacks.ModelCheckpoint, "__init__")
    def take_any_name(stock: Any, callback: Any, filepath: Any, *args: Any, **kwargs: Any) -> None:
        stock(callback, ANY_NAME, *args, **kwargs)
        callback.filepath = os.fspath(filepath)


def _as_hdf5(save: Callable[..., None]) -> Callable[..., None]:
    """Standalone Keras wrote one HDF5 file, whatever its name."""

    @functools.wraps(save)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        save(*args, **{"save_format": "h5", **kwargs})

    return wrapper

"""Keras's calls that save, for the names and arguments that Keras 2 took."""

import os
from typing import Any

import keras

from optcompat._shims.modules import submodules
from optcompat._shims.patches import Patches
from optmigrate._api.saving import ANY_NAME, save_model, save_weights


def install(patches: Patches) -> None:
    patches.set(keras.Model, save=save_model, save_weights=save_weights)
    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, save_model=save_model)

    @patches.wrap(keras.callbacks.ModelCheckpoint, "__init__")
    def take_any_name(stock: Any, callback: Any, filepath: Any, *args: Any, **kwargs: Any) -> None:
        stock(callback, ANY_NAME, *args, **kwargs)
        callback.filepath = os.fspath(filepath)

"""Keras's calls that save, for the names and arguments that Keras 2 took."""

import functools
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
    callback = keras.callbacks.ModelCheckpoint
    patches.set(
        callback,
        __init__=_taking_any_name(callback.__init__),
        on_epoch_end=_keeping_to_the_period(callback.on_epoch_end),
    )


def _taking_any_name(init: Any) -> Any:
    @functools.wraps(init)
    def __init__(
        callback: Any,
        filepath: Any,
        *args: Any,
        period: int = 1,
        options: Any = None,
        **kwargs: Any,
    ) -> None:
        init(callback, ANY_NAME, *args, **kwargs)
        callback.filepath, callback.period = os.fspath(filepath), period
        callback.epochs_since_last_save = 0

    return __init__


def _keeping_to_the_period(on_epoch_end: Any) -> Any:
    @functools.wraps(on_epoch_end)
    def wrapper(callback: Any, epoch: int, logs: dict[str, Any] | None = None) -> None:
        callback.epochs_since_last_save += 1
        if callback.epochs_since_last_save >= callback.period:
            callback.epochs_since_last_save = 0
            on_epoch_end(callback, epoch, logs)

    return wrapper

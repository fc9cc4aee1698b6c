"""`load_model`, `load_weights` and `tf.train.Checkpoint`, reading through the converter."""

import os
import sys
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from optcompat._shims.import_paths import submodules
from optcompat._shims.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._api.load_model import load_model as load_any_model
from optmigrate._api.restore import Status, restore
from optmigrate._run.saving import was_saved_here


def install(patches: Patches, era: str, *, allow_code: bool) -> None:
    def load_model(filepath: Any, *args: Any, **kwargs: Any) -> Any:
        trusted = allow_code or was_saved_here(filepath)
        return load_any_model(filepath, *args, target="compat", allow_code=trusted, **kwargs)

    def load_weights(
        model: Any, filepath: Any, *args: bool, options: Any = None, **kwargs: bool
    ) -> Status:
        # Keras 2.12 put `skip_mismatch` first, and gave these two formats the optimizer's state.
        newer = era == "tf2.15"
        order = ("skip_mismatch", "by_name") if newer else ("by_name", "skip_mismatch")
        given: dict[str, Any] = {**dict(zip(order, args, strict=False)), **kwargs}
        weights_only = not newer and os.fspath(filepath).endswith((".weights.h5", ".keras"))
        return restore(
            filepath,
            model,
            allow_missing=_is_checkpoint(filepath),
            weights_only=weights_only,
            **given,
        )

    for module in (*submodules("models"), *submodules("saving")):
        patches.set(module, load_model=_for_the_program(load_model, module.load_model))
    patches.set(keras.Model, load_weights=_for_the_program(load_weights, keras.Model.load_weights))
    for module in {tf.train, tf.compat.v2.train}:
        patches.set(module, Checkpoint=Checkpoint)


def _is_checkpoint(path: Any) -> bool:
    """Keras 2 took what matched from a checkpoint, but wanted an HDF5 file to match whole."""
    return not os.path.isfile(path)


def _for_the_program(ours: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    """Keras's own calls (BackupAndRestore, `applications`) and the converter's stay as they are."""

    def chosen(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
        return (stock if caller in ("keras", "optmigrate") else ours)(*args, **kwargs)

    return chosen

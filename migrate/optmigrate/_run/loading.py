"""`load_model`, `load_weights` and `tf.train.Checkpoint`, reading through the converter."""

import os
import sys
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from optcatalog.api.paths import arguments_of
from optcatalog.eras import ERAS
from optcompat._shims.arguments import translate
from optcompat._shims.modules import submodules
from optcompat._shims.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._api.load_model import load_model as load_any_model
from optmigrate._api.restore import Status, restore
from optmigrate._run.saving import was_saved_here


def install(patches: Patches, era: str, *, allow_code: bool) -> None:
    def load_model(filepath: Any, *args: Any, **kwargs: Any) -> Any:
        trusted = allow_code or was_saved_here(filepath)
        return load_any_model(filepath, *args, target="compat", allow_code=trusted, **kwargs)

    def load_weights(model: Any, *args: Any, **kwargs: Any) -> Status:
        row = arguments_of("keras.Model.load_weights", ERAS[era])
        assert row is not None
        given = translate(row, args, kwargs)[1]
        filepath = given.pop("filepath")
        given.pop("options", None)
        # Keras 2.12 gave these two formats the optimizer's state.
        weights_only = era != "tf2.15" and os.fspath(filepath).endswith((".weights.h5", ".keras"))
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

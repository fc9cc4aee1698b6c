"""Saving under the names and arguments that Keras 2 took and Keras 3 refuses."""

import functools
import os
import warnings
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf
from keras.src.legacy.saving import legacy_h5_format

from optcompat._shims.modules import submodules
from optcompat._shims.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._atomic import staged
from optmigrate._errors import MigrationWarning

_stock_save = keras.saving.save_model
_stock_save_weights = keras.Model.save_weights
_HDF5_SUFFIXES = (".h5", ".hdf5", ".keras")

_saved_here: set[tuple[int, int, int]] = set()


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


def was_saved_here(path: Any) -> bool:
    """Whether this process wrote the file, so that any code in it is the program's own."""
    return isinstance(path, str | os.PathLike) and _stamp(path) in _saved_here


def _stamp(path: Any) -> tuple[int, int, int] | None:
    config = Path(path, "config.json")
    try:
        status = os.stat(config if os.path.isdir(path) else path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_ctime_ns


def save_model(
    model: Any,
    filepath: Any,
    overwrite: bool = True,
    include_optimizer: bool = True,
    save_format: str | None = None,
    signatures: Any = None,
    options: Any = None,
    save_traces: bool = True,
    *,
    zipped: bool | None = None,
) -> None:
    path = os.fspath(filepath)
    if not _may_write(path, overwrite):
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if zipped is not None:
        _stock_save(model, path, zipped=zipped)
    elif save_format == "tf" or not (save_format or path.endswith(_HDF5_SUFFIXES)):
        _export(model, path, signatures, options)
        _stock_save(model, path, zipped=False)
    else:
        with staged(Path(path)) as scratch:
            if path.endswith(".keras") and include_optimizer and save_format != "h5":
                _stock_save(model, scratch)
            else:
                legacy_h5_format.save_model_to_hdf5(model, scratch, True, include_optimizer)
    if stamp := _stamp(path):
        _saved_here.add(stamp)


def _export(model: Any, folder: str, signatures: Any, options: Any) -> None:
    """The SavedModel is for serving. Keras 3's own files beside it are for resuming."""
    try:
        if signatures is None:
            model.export(folder, verbose=False)
        else:
            tf.saved_model.save(model, folder, signatures, options)
    except Exception as error:  # Whatever tracing the user's model raises.
        Path(folder, "saved_model.pb").unlink(missing_ok=True)  # It would be an older model's.
        warnings.warn(
            f"{folder} can be loaded with load_model, but is no SavedModel for serving: {error}",
            MigrationWarning,
            stacklevel=3,
        )


def save_weights(
    model: Any,
    filepath: Any,
    overwrite: bool = True,
    save_format: str | None = None,
    options: Any = None,
    **keras3_options: Any,
) -> None:
    path = os.fspath(filepath)
    as_checkpoint = save_format in ("tf", "tensorflow") or not (
        save_format or path.endswith((*_HDF5_SUFFIXES, ".weights.json"))
    )
    if not _may_write(f"{path}.index" if as_checkpoint else path, overwrite):
        return
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if as_checkpoint:
        Checkpoint(root=model).write(path, options)
        # For `tf.train.latest_checkpoint`.
        tf.__internal__.train.update_checkpoint_state(
            os.path.dirname(path), path, [path], save_relative_paths=True
        )
    elif path.endswith((".weights.h5", ".weights.json")):
        _stock_save_weights(model, path, **keras3_options)
    else:
        with staged(Path(path)) as scratch, h5py.File(scratch, "w") as file:
            legacy_h5_format.save_weights_to_hdf5_group(file, model)


def _may_write(path: str, overwrite: bool) -> bool:
    if overwrite or not os.path.exists(path):
        return True
    return input(f"{path} exists. Overwrite it? [y/n] ").strip().lower() == "y"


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
        init(callback, "any.weights.h5", *args, **kwargs)  # A name that passes both of its checks.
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

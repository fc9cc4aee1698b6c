"""Saving under the names and arguments that Keras 2 took and Keras 3 refuses."""

import functools
import os
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf
from keras.src.legacy.saving import legacy_h5_format

from optcompat._hooks.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._atomic import staged
from optmigrate._errors import MigrationWarning
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._urls import Url, digest_of, location, stamp

_stock_save = keras.saving.save_model
_stock_save_weights = keras.Model.save_weights

_saved_here: set[tuple[object, ...]] = set()


def was_saved_here(path: Any) -> bool:
    """Whether this process wrote the file, so that any code in it is the program's own."""
    return isinstance(path, str | os.PathLike) and _stamp(path) in _saved_here


def _stamp(path: Any) -> tuple[object, ...] | None:
    place = location(path)
    try:
        file = place / "config.json" if place.is_dir() else place
        # A URL's stamp is only a size and a time, which another file can have too.
        return (file, digest_of([file])) if isinstance(file, Url) else stamp(file)
    except OSError:
        return None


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
    """Keras 2's `model.save`, which Keras 3 has only for names that end in `.keras` or `.h5`.

    Any other name becomes a folder, with a SavedModel for serving and with the files from which
    `load_model` resumes training.
    """
    place = location(filepath)
    path = str(place)
    if not _may_write(path, overwrite):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(place, Url):
        with staged(place) as scratch:
            more = (include_optimizer, save_format, signatures, options)
            save_model(model, scratch, True, *more, zipped=zipped)
    elif zipped is not None:
        _stock_save(model, path, zipped=zipped)
    elif save_format == "tf" or not (save_format or path.endswith(MODEL_SUFFIXES)):
        _export(model, path, signatures, options)
        # Keras refuses an absolute path that has `assets`, and drops the assets of a relative one.
        with tempfile.TemporaryDirectory() as fresh:
            _stock_save(model, fresh, zipped=False)
            os.chmod(fresh, os.stat(path if os.path.isdir(path) else Path(path).parent).st_mode)
            shutil.copytree(fresh, path, dirs_exist_ok=True)
    else:
        with staged(place) as scratch:
            if path.endswith(".keras") and include_optimizer and save_format != "h5":
                _stock_save(model, scratch)
            else:
                legacy_h5_format.save_model_to_hdf5(model, scratch, True, include_optimizer)
    if written := _stamp(path):
        _saved_here.add(written)


def _export(model: Any, folder: str, signatures: Any, options: Any) -> None:
    """The SavedModel is for serving. Keras 3's own files beside it are for resuming."""
    try:
        if signatures is None:
            model.export(folder, verbose=False)
        else:
            tf.saved_model.save(model, folder, signatures, options)
    except Exception as error:  # Tracing the user's model can raise anything.
        Path(folder, "saved_model.pb").unlink(missing_ok=True)  # Left by an earlier save.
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
    """Keras 2's `model.save_weights`, which Keras 3 has only for names that end in `.weights.h5`.

    `.h5`, `.hdf5` and `.keras` get Keras 2's HDF5 layout. Any other name becomes a TensorFlow
    checkpoint, with the optimizer's state. `restore` reads them all.
    """
    place = location(filepath)
    path = os.fspath(filepath)  # A checkpoint's prefix can end in a slash, which `place` drops.
    as_checkpoint = save_format in ("tf", "tensorflow") or not (
        save_format or path.endswith((*MODEL_SUFFIXES, ".weights.json"))
    )
    if not _may_write(f"{path}.index" if as_checkpoint else path, overwrite):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    if as_checkpoint:
        Checkpoint(root=model).write(path, options)
        # For `tf.train.latest_checkpoint`.
        tf.__internal__.train.update_checkpoint_state(
            os.path.dirname(path), path, [path], save_relative_paths=True
        )
    elif path.endswith((".weights.h5", ".weights.json")):
        with staged(place) as scratch:
            _stock_save_weights(model, scratch, **keras3_options)
    else:
        with staged(place) as scratch, h5py.File(scratch, "w") as file:
            legacy_h5_format.save_weights_to_hdf5_group(file, model)


def _may_write(path: str, overwrite: bool) -> bool:
    if overwrite or not location(path).exists():
        return True
    return input(f"{path} exists. Overwrite it? [y/n] ").strip().lower() == "y"


ANY_NAME = "any.weights.h5"
"""A name that passes both checks in the constructor of Keras 3's ModelCheckpoint."""


class ModelCheckpoint(keras.callbacks.ModelCheckpoint):
    """Keras's callback, for any file name. It saves with `save_model` and `save_weights`."""

    def __init__(
        self, filepath: Any, *args: Any, save_format: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(ANY_NAME, *args, **kwargs)
        self.filepath, self.save_format = os.fspath(filepath), save_format

    def _save_model(self, *args: Any, **kwargs: Any) -> None:
        name = "save_weights" if self.save_weights_only else "save"
        function = save_weights if self.save_weights_only else save_model
        save = functools.partial(function, self.model, save_format=self.save_format)
        with Patches() as patches:
            if getattr(type(self.model), name) is getattr(keras.Model, name):  # Not overridden.
                patches.set_item(self.model.__dict__, name, save)
            super()._save_model(*args, **kwargs)

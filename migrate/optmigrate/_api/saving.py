"""Saving under the names and arguments that Keras 2 took and Keras 3 refuses."""

import functools
import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf

from optcompat._hooks.patches import Patches
from optmigrate._api.checkpoint import Checkpoint
from optmigrate._api.originals import keep_file
from optmigrate._api.saving_folders import save_folder
from optmigrate._atomic import staged
from optmigrate._restore import keras_private
from optmigrate._restore.shims_in_force import stamp_in_force
from optmigrate._saved import stamp
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._urls import Given, Location, Url, digest_of, location, version_of

_stock_save = keras.saving.save_model
_stock_save_weights = keras.Model.save_weights

_saved_here: set[tuple[object, ...]] = set()


def was_saved_here(path: object) -> bool:
    """Whether this process wrote the file, so that any code in it is the program's own."""
    return isinstance(path, str | os.PathLike) and _identity(path) in _saved_here


def _identity(path: Given) -> tuple[object, ...] | None:
    place = location(path)
    try:
        file = place / "config.json" if place.is_dir() else place
        # Of a URL only the size and the time are known, which another file can have too.
        return (file, digest_of([file])) if isinstance(file, Url) else version_of(file)
    except OSError:
        return None


def save_model(
    model: keras.Model,
    filepath: Given,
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
    if isinstance(filepath, h5py.Group):
        return _save_into(filepath, model, include_optimizer)
    place = location(filepath)
    path = str(place)
    if not _may_write(path, overwrite):
        return
    place.parent.mkdir(parents=True, exist_ok=True)
    as_keras2_folder = save_format == "tf" or not (save_format or path.endswith(MODEL_SUFFIXES))
    if zipped is False or (zipped is None and as_keras2_folder):
        more = {"signatures": signatures, "options": options}
        save_folder(model, place, include_optimizer=include_optimizer, **more)
    else:
        as_zip = zipped or (path.endswith(".keras") and include_optimizer and save_format != "h5")
        with _replacing(place) as scratch:
            if as_zip:
                _stock_save(model, scratch)
            else:
                keras_private.save_h5(model, scratch, include_optimizer)
    if written := _identity(path):
        _saved_here.add(written)


def _save_into(group: h5py.Group, model: keras.Model, include_optimizer: bool) -> None:
    """Keras 2 took an open HDF5 file in place of a name."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, path := Path(folder, "model.h5"), include_optimizer=include_optimizer)
        with h5py.File(path) as written:
            copy_group(written, group)


def copy_group(source: h5py.Group, destination: h5py.Group) -> None:
    destination.attrs.update(source.attrs)
    for name in source:
        source.copy(name, destination)


@contextmanager
def _replacing(place: Location) -> Iterator[Path]:
    """Yield where to write the file. It is then stamped with the era, and published."""
    keep_file(place)
    with staged(place) as scratch:
        yield scratch
        text = stamp_in_force().as_text()
        if h5py.is_hdf5(scratch):
            with h5py.File(scratch, "r+") as file:
                file.attrs[stamp.ATTRIBUTE] = text
        elif zipfile.is_zipfile(scratch):
            with zipfile.ZipFile(scratch, "a") as archive:
                archive.writestr(stamp.FILE, text)


def save_weights(
    model: keras.Model,
    filepath: Given,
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
        with _replacing(place) as scratch:
            _stock_save_weights(model, scratch, **keras3_options)
    else:
        with _replacing(place) as scratch:
            keras_private.save_h5_weights(model, scratch)


def _may_write(path: str, overwrite: bool) -> bool:
    if overwrite or not location(path).exists():
        return True
    return input(f"{path} exists. Overwrite it? [y/n] ").strip().lower() == "y"


ANY_NAME = "any.weights.h5"
"""A name that passes both checks in the constructor of Keras 3's ModelCheckpoint."""


class ModelCheckpoint(keras.callbacks.ModelCheckpoint):
    """Keras's callback, for any file name. It saves with `save_model` and `save_weights`."""

    def __init__(
        self, filepath: Given, *args: Any, save_format: str | None = None, **kwargs: Any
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

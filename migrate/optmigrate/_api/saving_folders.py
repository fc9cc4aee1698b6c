"""A model's folder: a SavedModel for serving, and beside it Keras 3's files for `load_model`."""

import inspect
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from optcompat import _serving
from optcompat._hooks.hook import Hook
from optmigrate._api.originals import keep_saved_model
from optmigrate._atomic import staged_folder
from optmigrate._formats.parsing import saved_folder
from optmigrate._restore import tensorflow_private
from optmigrate._restore.shims_in_force import stamp_in_force
from optmigrate._saved import stamp
from optmigrate._saved.report import warn
from optmigrate._urls import Location, digest_of

_stock_save = keras.saving.save_model
_stock_save_graph = inspect.unwrap(tf.saved_model.save, stop=lambda f: not Hook.of(f))


def save_folder(
    model: keras.Model,
    folder: Location,
    *,
    include_optimizer: bool = True,
    signatures: Any = None,
    options: tf.saved_model.SaveOptions | None = None,
    must_serve: bool = False,
) -> None:
    """`load_model` reads either half, so a model is saved as long as one of them can hold it."""
    with _replacing(folder) as fresh:
        with _attempt(fresh) as untraceable:
            root = _root(model, include_optimizer, signatures)
            _stock_save_graph(root, str(fresh), signatures, options)
        # Keras refuses a folder that has `assets`, and drops the assets of a relative path.
        (own := fresh.with_name("keras3").absolute()).mkdir()
        with _attempt(own) as undescribable:
            _stock_save(model, own, zipped=False)
        if untraceable and (must_serve or undescribable):
            raise untraceable[0]
        shutil.copytree(own, fresh, copy_function=os.rename, dirs_exist_ok=True)
        index = [] if untraceable else [fresh / saved_folder.INDEX]
        written = replace(stamp_in_force(), variables=digest_of(index))
        (fresh / stamp.FILE).write_text(written.as_text())
    warn(
        f"{folder} loads with load_model, but is no SavedModel for serving: {e}"
        for e in untraceable
    )


def save_object(
    obj: object, folder: Location, signatures: Any, options: tf.saved_model.SaveOptions | None
) -> None:
    """`tf.saved_model.save` for what is no Keras model."""
    with _replacing(folder) as fresh:
        _stock_save_graph(obj, str(fresh), signatures, options)


def _replacing(folder: Location) -> AbstractContextManager[Path]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    keep_saved_model(folder)
    earlier = (*saved_folder.SAVED_MODEL_FILES, *saved_folder.KERAS3_FILES, stamp.FILE)
    return staged_folder(folder, obsolete=earlier)


def _root(model: keras.Model, include_optimizer: bool, signatures: Any) -> Any:
    """Its variables are in Keras 2's layout, so that `load_weights` takes `variables/variables`."""
    root = _serving.servable(model, with_signature=signatures is None)
    children = tensorflow_private.keras2_children(model, include_optimizer=include_optimizer)
    for name, child in {**children, **tensorflow_private.stamp_node(stamp_in_force())}.items():
        if name not in vars(root):
            setattr(root, name, child)
    return root


@contextmanager
def _attempt(folder: Path) -> Iterator[list[Exception]]:
    """Collect the error of a model that does not suit a format. A failure to write is raised."""
    errors: list[Exception] = []
    try:
        yield errors
    except OSError:
        raise
    except Exception as error:  # The user's `call` and `get_config` can raise anything.
        was_writing = any(folder.iterdir())
        if was_writing and isinstance(error, tf.errors.OpError | RuntimeError):
            raise OSError(getattr(error, "message", str(error))) from error
        shutil.rmtree(folder)
        folder.mkdir()
        errors.append(error)

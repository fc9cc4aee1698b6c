"""`optmigrate.load_model`."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py

from optmigrate._api.own_folders import as_it_was_saved
from optmigrate._api.prepare_source import in_readable_form, with_architecture
from optmigrate._api.saving import copy_group
from optmigrate._errors import UsageError
from optmigrate._formats.reading import read
from optmigrate._models import Purpose
from optmigrate._restore import keras3_files
from optmigrate._restore.shims_in_force import stamp_in_force
from optmigrate._restore.transfer import Transfer
from optmigrate._restore.whole_model import load
from optmigrate._saved.notes import how_to_shim
from optmigrate._saved.options import KERAS3_TARGETS, Options
from optmigrate._saved.report import warn
from optmigrate._saved.state import Format


def load_model(
    path: Any = None,
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
    *,
    target: str = "auto",
    allow_code: bool = False,
    optimizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    architecture: str | os.PathLike[str] | None = None,
    filepath: Any = None,
    options: Any = None,
) -> Any:
    """A compiled Keras 3 model, ready to resume, from any whole-model file, old or new.

    What was assumed, changed or left behind is given as a `MigrationWarning`.

    Args:
        path: An .h5 or .keras file, a SavedModel, a pickled model, or an archive of one.
        custom_objects: Keras 3 definitions of the user's layers, losses and optimizers, by name.
        compile: False loads the weights alone.
        safe_mode: False is the same as `allow_code`.
        target: The optimizer that comes out: `auto`, `keras` or `compat`.
        allow_code: Run the bytecode of the file's Lambda layers.
        optimizer: The class that takes the state, in place of the one that the file names.
        settings: Values that override the file's, such as `{"iterations": 1000}`.
        architecture: The JSON or YAML file of the model, if `path` holds only weights.
        filepath: Keras's name for `path`.
        options: Accepted as Keras 2 did. It has no effect.
    """
    path = filepath if path is None else path
    if isinstance(path, h5py.Group):  # Keras 2 took an open file too, which is locked.
        with tempfile.TemporaryDirectory() as folder:
            with h5py.File(copy := Path(folder, "model.h5"), "w") as file:
                copy_group(path, file)
            more: dict[str, Any] = {
                "target": target,
                "allow_code": allow_code,
                "optimizer": optimizer,
            }
            return load_model(copy, custom_objects, compile, safe_mode, settings=settings, **more)
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load_model() takes a path, not {type(path).__name__}.", "Pass a path.")
    conversion = Options(
        target,
        custom_objects=custom_objects or {},
        optimizer=optimizer,
        settings=settings or {},
        weights_only=not compile,
        allow_code=allow_code or safe_mode is False,
    )
    conversion.check(KERAS3_TARGETS)
    saved = read(path)
    if architecture is not None:
        saved = with_architecture(saved, architecture)
    if saved.by_keras3 and saved.stamp and stamp_in_force().covers(saved.stamp):
        saved = replace(saved, stamp=None)
    if saved.by_keras3 and saved.format is Format.KERAS_ZIP and not saved.is_shimmed_network:
        if era := saved.shimmed_for:
            warn([f"{saved.name} was saved under shims that are off. {how_to_shim(era)}"])
        given = {"compile": compile, "allow_code": conversion.allow_code}
        from_config = partial(keras3_files.load, saved, custom_objects, **given)
        if saved.path.is_dir() and not custom_objects:
            return as_it_was_saved(saved, from_config, compile=compile)
        return from_config()
    with in_readable_form(saved, conversion) as saved:
        loaded = load(saved, conversion, Transfer(), Purpose.THIS_PROCESS)
    warn(loaded.restoration.all_notes())
    return loaded.model

"""The calls that save or load, and how their paths are led to the scratch folder."""

from __future__ import annotations

import os
import shutil
from typing import Any, Callable

import tensorflow as tf

from ..._reference.portable.patching import wrap_path
from .scratch import Scratch

# Each call with the position of its path, counting `self`.
_SAVING = {
    "keras.Model.save": 1,
    "keras.Model.save_weights": 1,
    "keras.Model.export": 1,
    "keras.models.save_model": 1,
    "keras.saving.save_model": 1,
    "keras.saving.save_weights": 1,
    "keras.export.ExportArchive.write_out": 1,
    "keras.callbacks.ModelCheckpoint.__init__": 1,
    "keras.callbacks.CSVLogger.__init__": 1,
    "tensorflow.saved_model.save": 1,
    "tensorflow.train.Checkpoint.save": 1,
    "tensorflow.train.Checkpoint.write": 1,
    "tensorflow.compat.v1.train.Saver.save": 2,
    "tensorflow.compat.v1.saved_model.Builder.__init__": 1,
    "tensorflow.data.Dataset.cache": 1,  # A side that is stopped would leave its lock file.
    "tensorflow.summary.create_file_writer": 0,
    "tensorflow.compat.v2.summary.create_file_writer": 0,
    "tensorflow.compat.v1.summary.FileWriter.__init__": 1,
    "optmigrate.Checkpoint.save": 1,
    "optmigrate.Checkpoint.write": 1,
    "optmigrate.ModelCheckpoint.__init__": 1,
    "optmigrate.save_model": 1,
    "optmigrate.save_weights": 1,
}
# These also save when they are given no path.
_SAVING_BY_DEFAULT = {
    "keras.callbacks.TensorBoard.__init__": (1, "log_dir", "logs"),
    "keras.utils.plot_model": (1, "to_file", "model.png"),
}
_LOADING = {
    "keras.Model.load_weights": 1,
    "keras.models.load_model": 0,
    "keras.saving.load_model": 0,
    "keras.saving.load_weights": 1,
    "keras.layers.TFSMLayer.__init__": 1,
    "tensorflow.saved_model.load": 0,
    "tensorflow.lite.TFLiteConverter.from_saved_model": 0,
    "tensorflow.train.Checkpoint.restore": 1,
    "tensorflow.train.Checkpoint.read": 1,
    "tensorflow.train.latest_checkpoint": 0,
    "tensorflow.compat.v1.train.latest_checkpoint": 0,
    "tensorflow.train.get_checkpoint_state": 0,
    "tensorflow.train.load_checkpoint": 0,
    "tensorflow.train.list_variables": 0,
    "tensorflow.compat.v1.train.Saver.restore": 2,
    "optmigrate.Checkpoint.restore": 1,
    "optmigrate.Checkpoint.read": 1,
    "optmigrate.load_model": 0,
    "optmigrate.restore": 0,
}
_PATH_KEYWORDS = {
    *("filepath", "filename", "file_prefix", "save_path", "path", "to_file", "ckpt_dir_or_file"),
    *("directory", "export_dir", "saved_model_dir", "checkpoint_dir", "backup_dir"),
    *("logdir", "log_dir"),
}


def install(scratch: Scratch) -> None:
    """Call it again after shims may have been put around these calls, or in their place."""
    for path, position in _SAVING.items():
        wrap_path(path, _leading(scratch.for_saving, position))
    for path, (position, keyword, default) in _SAVING_BY_DEFAULT.items():
        wrap_path(path, _leading(scratch.for_saving, position, {keyword: default}))
    for path, position in _LOADING.items():
        wrap_path(path, _leading(scratch.for_loading, position))
    manager = _leading(lambda folder: _with_checkpoints(scratch, folder), 2)
    wrap_path("tensorflow.train.CheckpointManager.__init__", manager)
    backup = _leading(lambda folder: _with_backup(scratch, folder), 1)
    for holder in ("keras.callbacks", "keras.callbacks.experimental"):
        wrap_path(holder + ".BackupAndRestore.__init__", backup)


def _leading(lead: Callable[[Any], Any], position: int, default: Any = ()) -> Any:
    def around(real: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            return real(*args[:position], lead(args[position]), *args[position + 1 :], **kwargs)
        given = dict(default, **kwargs)
        return real(*args, **{k: lead(v) if k in _PATH_KEYWORDS else v for k, v in given.items()})

    return around


def _with_checkpoints(scratch: Scratch, folder: Any) -> Any:
    """A folder for a CheckpointManager, whose list begins with the user's own checkpoints."""
    if scratch.mirror(folder) is None:
        return folder
    state = tf.train.get_checkpoint_state(os.path.abspath(folder))
    mirror = scratch.for_saving(os.path.join(folder, ""))
    if state:
        tf.compat.v1.train.update_checkpoint_state(
            mirror, state.model_checkpoint_path, list(state.all_model_checkpoint_paths)
        )
    return mirror


def _with_backup(scratch: Scratch, folder: Any) -> Any:
    """A copy, since BackupAndRestore resumes from its folder, writes to it and then deletes it."""
    mirror = scratch.for_saving(folder)
    if mirror is not folder and os.path.isdir(folder) and not os.path.exists(mirror):
        staging = mirror.rstrip(os.sep) + ".copy"
        shutil.copytree(folder, staging)
        os.rename(staging, mirror)
    return mirror

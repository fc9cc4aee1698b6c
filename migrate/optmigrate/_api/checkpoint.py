"""`optmigrate.Checkpoint`."""

import os
import weakref
from typing import Any

import keras
import tensorflow as tf

from optmigrate._api.originals import keep_checkpoint
from optmigrate._api.restore import Status
from optmigrate._errors import MissingSourceError, SourceError
from optmigrate._formats.reading import read
from optmigrate._restore import tensorflow_private
from optmigrate._restore.driver import Restoration, RestoreRequest
from optmigrate._restore.keras_private import is_optimizer
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.report import warn
from optmigrate._saved.state import Layout


class _NotFound(MissingSourceError, tf.errors.NotFoundError):
    """Scripts catch TensorFlow's error around a restore, to start afresh."""

    def __init__(self, cause: str, remedy: str) -> None:
        tf.errors.NotFoundError.__init__(self, None, None, f"{cause} {remedy}")
        self.cause, self.remedy = cause, remedy


class Checkpoint(tf.train.Checkpoint):
    """A `tf.train.Checkpoint` that puts Keras 2 checkpoints into Keras 3 objects.

    It writes Keras 2's layout too, which keeps the layers in lists and dicts that TensorFlow's own
    class leaves out under Keras 3. A layer that is built later, and a slot that is made later, get
    their values then. Variables without a value, and values without a variable, give a
    `MigrationWarning`; `expect_partial()` on the status silences the second kind.
    """

    def __init__(self, root: Any = None, **kwargs: Any) -> None:
        super().__init__(
            root, **{name: tensorflow_private.stand_in(v) for name, v in kwargs.items()}
        )
        self.__dict__.update((name, v) for name, v in kwargs.items() if isinstance(v, keras.Metric))
        self._native_saver = self.__dict__["_saver"]
        self._saver = tensorflow_private.in_keras2_layout(self._native_saver)

    def _write(self, file_prefix: Any, options: tf.train.CheckpointOptions | None = None) -> Any:
        if isinstance(file_prefix, str | os.PathLike):  # Inside a `tf.function` it can be a tensor.
            with tf.init_scope():
                keep_checkpoint(os.fspath(file_prefix))
        return super()._write(file_prefix, _in_this_thread(options))

    def save(self, file_prefix: Any, options: tf.train.CheckpointOptions | None = None) -> Any:
        return super().save(file_prefix, _in_this_thread(options))

    def restore(self, save_path: Any, options: tf.train.CheckpointOptions | None = None) -> Any:
        """Read a prefix, an `.index` file, a folder or a SavedModel. None does nothing."""
        _ = self.save_counter
        return self.read(save_path, options)

    def read(self, save_path: Any, options: tf.train.CheckpointOptions | None = None) -> Any:
        if save_path is None:
            return super().read(None)
        try:
            saved = read(os.fsdecode(save_path))
        except MissingSourceError as error:
            raise _NotFound(error.cause, error.remedy) from None
        if saved.layout not in (Layout.GRAPH, Layout.NAMES):
            raise SourceError(
                f"{saved.name} is no TensorFlow checkpoint.", "Use optmigrate.restore for it."
            )
        if saved.by_keras3:  # TensorFlow's own class wrote it, from Keras 3 objects.
            self.__dict__["_source"] = saved  # Keeps a downloaded copy for a late restore.
            return self._native_saver.restore(str(saved.prefix), _in_this_thread(options))

        root = self._root() if isinstance(self._root, weakref.ref) else self._root
        held = {
            name: value() if isinstance(value, weakref.ref) else value
            for name, value in self._trackable_children().items()
            if name not in ("save_counter", "_root", "_attached_dependencies")
        }
        roots = [self] if root is None else [self, root]
        restoration = Restoration(
            saved, RestoreRequest(held, roots, allow_missing=True), Transfer()
        )
        if saved.root and root is None and held and held.keys().isdisjoint(saved.root.children):
            names = ", ".join(saved.root.children)
            restoration.notes.append(f"Nothing was restored: the objects in the file are {names}.")
        served = {id(receiver.live.outer) for receiver in restoration.receivers}
        for name, value in held.items():
            if is_optimizer(value) and id(value) not in served and saved.optimizers:
                restoration.notes.append(f"{saved.name} has no optimizer called `{name}`.")
        restoration.notes += restoration.transfer.notes()
        warn(restoration.notes)
        status = Status(restoration)
        # Warn only once the status is dropped: until then the caller may call `expect_partial`.
        status._unsaid += restoration.lost_notes()
        weakref.finalize(status, warn, status._unsaid)
        return status


def _in_this_thread(options: tf.train.CheckpointOptions | None) -> Any:
    """TensorFlow's asynchronous writer makes a checkpoint object of its own, in its own layout."""
    if options is None or not options.experimental_enable_async_checkpoint:
        return options
    options = options.__copy__()
    options.experimental_enable_async_checkpoint = options.enable_async = False
    return options

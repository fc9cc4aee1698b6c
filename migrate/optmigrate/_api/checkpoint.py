"""`optmigrate.Checkpoint`."""

import os
import weakref
from typing import Any

import keras
import tensorflow as tf

from optmigrate._api.restore import Status
from optmigrate._errors import MissingSourceError, SourceError
from optmigrate._formats.sources import read
from optmigrate._restore import tensorflow_private
from optmigrate._restore.driver import Restoration, is_training_state
from optmigrate._restore.optimizers.find_saved import optimizer_for
from optmigrate._restore.optimizers.live import is_optimizer
from optmigrate._restore.pairing import by_name, variables_of
from optmigrate._restore.pairing.by_graph import Walker
from optmigrate._restore.pairing.keras2_view import View
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.report import warn
from optmigrate._saved.state import Format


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

    def _write(self, file_prefix: Any, options: Any = None) -> Any:
        return super()._write(file_prefix, _in_this_thread(options))

    def save(self, file_prefix: Any, options: Any = None) -> Any:
        return super().save(file_prefix, _in_this_thread(options))

    def restore(self, save_path: Any, options: Any = None) -> Any:
        """Read a prefix, an `.index` file, a folder or a SavedModel. None does nothing."""
        _ = self.save_counter
        return self.read(save_path, options)

    def read(self, save_path: Any, options: Any = None) -> Any:
        if save_path is None:
            return super().read(None)
        try:
            saved = read(os.fsdecode(save_path))
        except MissingSourceError as error:
            raise _NotFound(error.cause, error.remedy) from None
        if saved.format not in (Format.CHECKPOINT, Format.SAVED_MODEL, Format.SAVER):
            raise SourceError(
                f"{saved.path} is no TensorFlow checkpoint.", "Use optmigrate.restore for it."
            )
        if saved.by_keras3:  # TensorFlow's own class wrote it, from Keras 3 objects.
            return self._native_saver.restore(str(saved.path), _in_this_thread(options))

        root = self._root() if isinstance(self._root, weakref.ref) else self._root
        held = {
            name: value() if isinstance(value, weakref.ref) else value
            for name, value in self._trackable_children().items()
            if name not in ("save_counter", "_root", "_attached_dependencies")
        }
        view, given = View(), []
        objects = [value for value in held.values() if not is_optimizer(value)]
        if saved.root is None:
            binding = by_name.bind(saved, variables_of(objects, view), {})
            for name, live in held.items():
                if is_optimizer(live) and (found := optimizer_for(saved, binding, [name])):
                    given.append((found, live))
        else:
            walker = Walker(saved, view)
            binding = walker.bind(saved.root, self)
            if root is not None:
                binding.extend(walker.bind(saved.root, root))
            elif held and held.keys().isdisjoint(saved.root.children):
                names = ", ".join(saved.root.children)
                binding.notes.append(f"Nothing was restored: the objects in the file are {names}.")
        restoration = Restoration(saved, view, objects, Transfer())
        restoration.take(binding, given)
        served = {id(receiver.live.outer) for receiver in restoration.receivers}
        for name, value in held.items():
            if is_optimizer(value) and id(value) not in served and saved.optimizers:
                restoration.notes.append(f"{saved.path} has no optimizer called `{name}`.")
        if missing := restoration.without_value():
            restoration.notes.append(restoration.missing_note(missing))
        restoration.notes += restoration.transfer.notes()
        warn(restoration.notes)
        status = Status(restoration)
        # Said once the status is dropped, since `expect_partial` can only be called before that.
        status._unsaid += restoration.left_behind_notes(is_training_state)
        weakref.finalize(status, warn, status._unsaid)
        return status


def _in_this_thread(options: Any) -> Any:
    """TensorFlow's asynchronous writer makes a checkpoint object of its own, in its own layout."""
    if options is None or not options.experimental_enable_async_checkpoint:
        return options
    options = options.__copy__()
    options.experimental_enable_async_checkpoint = options.enable_async = False
    return options

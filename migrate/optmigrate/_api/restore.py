"""`optmigrate.restore`: old state into objects that the user built."""

import os
from collections.abc import Mapping
from typing import Any, Self

from optmigrate._errors import UsageError
from optmigrate._formats.reading import read
from optmigrate._restore import keras3_files
from optmigrate._restore.driver import Restoration, RestoreRequest
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.notes import some
from optmigrate._saved.report import reasons_by_label, warn


class Status:
    """What a restore did. It has the methods of TensorFlow's status, and is always up to date."""

    def __init__(self, restoration: Restoration | None) -> None:
        self._restoration = restoration
        self._unsaid: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, derived or changed. Each was also given as a `MigrationWarning`."""
        return tuple(self._restoration.notes) if self._restoration else ()

    @property
    def left_behind(self) -> dict[str, str]:
        """Each saved array that no variable has taken, with the reason."""
        return reasons_by_label(self._restoration.left_behind() if self._restoration else ())

    def expect_partial(self) -> Self:
        self._unsaid.clear()
        return self

    def assert_nontrivial_match(self) -> Self:
        done = self._restoration
        # A layer that is not built yet has matched, and gets its values later.
        if (
            done
            and done.saved.weights
            and not (done.pairs or done.receivers or done.binding.waiting)
        ):
            raise AssertionError(f"Nothing in {done.saved.name} was restored.")
        return self

    def assert_existing_objects_matched(self) -> Self:
        if self._restoration and (missing := self._restoration.without_value()):
            raise AssertionError(self._restoration.missing_note(missing))
        return self

    def assert_consumed(self) -> Self:
        if left := reasons_by_label(self._restoration.lost() if self._restoration else ()):
            raise AssertionError(f"Nothing has taken {some(left)}.")
        return self.assert_existing_objects_matched()

    def run_restore_ops(self, session: Any = None) -> None:
        """There are none to run: values are assigned at once."""

    initialize_or_restore = run_restore_ops


def restore(
    path: str | os.PathLike[str],
    model: Any = None,
    optimizer: Any = None,
    *,
    by_name: bool = False,
    skip_mismatch: bool = False,
    options: Any = None,
    allow_missing: bool = False,
    names: Mapping[str, Any] | None = None,
    weights_only: bool = False,
    **named: Any,
) -> Status:
    """Put the state in any source into a Keras 3 model, an optimizer and other objects.

    Args:
        path: A file, a folder or a checkpoint's prefix.
        model: A Sequential, Functional or subclassed model, or a `tf.Module`. From a TensorFlow
            checkpoint, a model that is not built yet gets its values when it is.
        optimizer: Gets the slots, the step count and the settings that were variables. Without
            it, the model's own is restored where Keras 2's `load_weights` did so: not from .h5.
        by_name: Pair only the layers of an .h5 file that have the same name.
        skip_mismatch: Leave out the weights whose shapes differ, with a warning.
        options: Accepted as `load_weights` did. It has no effect.
        allow_missing: Warn, instead of raising, if the model has more or fewer weights.
        names: For a TF1 checkpoint: saved variable -> variable or its path, or scope -> layer.
        weights_only: Leave all optimizer state behind.
        **named: Further objects, under the names that `tf.train.Checkpoint` was given.

    Raises:
        MismatchError: The state does not fit, or fits in more than one way.
        SourceError: The file is missing, damaged or of no known kind.
    """
    given = {n: v for n, v in {"model": model, "optimizer": optimizer}.items() if v is not None}
    given |= named
    if not given:
        raise UsageError("restore() was given nothing to restore.", "Pass model= or optimizer=.")
    saved = read(path)
    if keras3_files.restores(saved):
        keras3_files.restore(saved, given, weights_only=weights_only, skip_mismatch=skip_mismatch)
        return Status(None)
    request = RestoreRequest(
        given,
        names=names or {},
        by_name=by_name,
        skip_mismatch=skip_mismatch,
        allow_missing=allow_missing,
        weights_only=weights_only,
    )
    restoration = Restoration(saved, request, Transfer())
    restoration.notes = restoration.all_notes()
    if restoration.binding.uncompiled and not weights_only:
        note = "The saved optimizer's state will go to the one that compile() is given."
        restoration.notes.append(note)
    warn(restoration.notes)
    return Status(restoration)

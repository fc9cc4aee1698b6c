"""`optmigrate.restore`: old state into objects that the user built."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from optmigrate._errors import MismatchError, UsageError
from optmigrate._formats.sources import read
from optmigrate._restore import keras3_files
from optmigrate._restore import pairing as bindings
from optmigrate._restore.driver import Restoration, is_training_state
from optmigrate._restore.optimizers.find_saved import optimizer_for
from optmigrate._restore.optimizers.live import is_optimizer
from optmigrate._restore.pairing import by_name as tf1_names
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.by_graph import Walker
from optmigrate._restore.pairing.keras2_view import View
from optmigrate._restore.transfer import Transfer, fits, name_of, some
from optmigrate._saved.report import warn
from optmigrate._saved.state import Format, SavedOptimizer, SavedState, label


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
        groups = self._restoration.left_behind() if self._restoration else {}
        return {label(tensor): why for why, tensors in groups.items() for tensor in tensors}

    def expect_partial(self) -> Self:
        self._unsaid.clear()
        return self

    def assert_nontrivial_match(self) -> Self:
        if self._restoration and not (self._restoration.pairs or self._restoration.receivers):
            raise AssertionError(f"Nothing in {self._restoration.saved.path} was restored.")
        return self

    def assert_existing_objects_matched(self) -> Self:
        if self._restoration and (missing := self._restoration.without_value()):
            raise AssertionError(self._restoration.missing_note(missing))
        return self

    def assert_consumed(self) -> Self:
        if left := [name for name, why in self.left_behind.items() if is_training_state(why)]:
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
    optimizers = {name: value for name, value in given.items() if is_optimizer(value)}
    objects = {name: value for name, value in given.items() if name not in optimizers}
    view, binding, skipped = View(), Binding(), []
    for value, part in _bind(saved, objects, view, names or {}, by_name):
        if skip_mismatch:
            skipped += [variable for t, variable in part.pairs if not fits(t, variable)]
            part.pairs = [pair for pair in part.pairs if fits(*pair)]
        partial = allow_missing or by_name or skip_mismatch
        if not partial and (error := bindings.problem(saved, part, value, view)):
            raise error
        binding.extend(part)

    restoration = Restoration(saved, view, list(objects.values()), Transfer())
    restoration.weights_only = weights_only
    served = [] if weights_only else _served(saved, optimizers, binding)
    if served:
        binding.uncompiled.clear()
    elif not weights_only and getattr(model, "optimizer", None) is not None:
        # `load_weights` restored the model's own optimizer from these formats too.
        own = [o for o in saved.optimizers if o.unbound and saved.format in _OF_THE_COMPILED]
        binding.optimizers += [(one, model.optimizer) for one in own[:1]]
    restoration.take(binding, served)

    notes = restoration.notes
    notes[:0] = saved.notes
    if skipped:
        notes.append(f"Skipped {some(map(name_of, skipped))}: the file has other shapes.")
    left_alone = {id(variable) for variable in skipped}
    missing = [v for v in restoration.without_value() if id(v) not in left_alone]
    if missing and saved.format is not Format.WEIGHT_LIST:
        notes.append(restoration.missing_note(missing))
    notes += restoration.transfer.notes()
    notes += restoration.left_behind_notes(
        lambda why: is_training_state(why) and not (weights_only and "optimizer" in why)
    )
    if binding.uncompiled and not weights_only:
        notes.append("The saved optimizer's state will go to the one that compile() is given.")
    warn(notes)
    return Status(restoration)


_OF_THE_COMPILED = (Format.KERAS_ZIP, Format.H5_PATHS, Format.WEIGHT_LIST)


def _bind(
    saved: SavedState,
    objects: Mapping[str, Any],
    view: View,
    names: Mapping[str, Any],
    by_name: bool,
) -> list[tuple[Any, Binding]]:
    values = list(objects.values())
    if saved.format is Format.SAVER:
        return [(values, tf1_names.bind(saved, bindings.variables_of(values, view), names))]
    if names:
        raise UsageError(
            f"{saved.path} is no TF1 checkpoint, so it takes no map of names.", "Leave it out."
        )
    if saved.format not in bindings.GRAPHS:
        if len(values) > 1 and saved.format is not Format.WEIGHT_LIST:
            raise UsageError(
                f"{saved.path} holds one model, not {some(objects)}.", "Pass it as model=."
            )
        return [(v, bindings.bind_model(saved, v, view, same_names_only=by_name)) for v in values]
    assert saved.root is not None
    children, found = saved.root.children, []
    for name, value in objects.items():
        if name == "model":
            found.append((value, bindings.bind_model(saved, value, view)))
        elif name in children:
            found.append((value, Walker(saved, view).bind(children[name], value)))
        else:
            raise MismatchError(
                f"{saved.path} holds nothing called `{name}`.",
                f"Its objects are {', '.join(children)}.",
            )
    return found


def _served(
    saved: SavedState, optimizers: Mapping[str, Any], binding: Binding
) -> Sequence[tuple[SavedOptimizer, Any]]:
    served = []
    for name, live in optimizers.items():
        found = optimizer_for(saved, binding, [name], usual=name == "optimizer")
        if found is None:
            raise MismatchError(
                f"{saved.path} holds no optimizer state for `{name}`.",
                "Leave the optimizer out, or pass weights_only=True.",
            )
        served.append((found, live))
    return served

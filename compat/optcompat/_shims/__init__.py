"""Applies the catalog's rows to the running Keras 3. Each call only adds, and can be undone."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import ModuleType
from typing import Any, Self

import keras

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcompat import _keras3_code
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import UnsupportedError
from optcompat._hooks.patches import Patches
from optcompat._keras.checks import require_tested_keras
from optcompat._phase import state
from optcompat._shims import children
from optcompat._shims.children import Inheritance

# The shims that apply whole kinds of rows, with their modules. The behaviours go in between.
_FIRST = {"old_names": "names", "old_members": "members"}
_LAST = {"old_arguments": "arguments"}

_applied: list[Patches] = []
"""What is on, in the order in which it came. Entries without a shim hold the era, and what
child processes inherit."""


class Installation:
    """What `install` and `enable` return. A `with` statement ends with what was on before it."""

    def __init__(self, era: Era, on_before: int) -> None:
        self.era = era
        self._on_before = on_before
        self._shims = switched_on()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        _undo_to(self._on_before)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[str, ...]]:
        return _enable_in_worker, (self.era.spelling, *self._shims)

    def __repr__(self) -> str:
        return f"<optcompat installed for {self.era.spelling}>"


def install(era: str | None = None, *, keras3: Iterable[str] = ()) -> Installation:
    """Make Keras 3 answer to Keras 2's names and arguments, and train as it did.

    Call it before the imports of the legacy code. A second call changes nothing. On JAX and torch
    it leaves out the behaviours that are about TensorFlow's own objects.

    Args:
        era: What the code was written for: `keras2.2`, `keras2.3`, `tf2.10` (the default) or
            `tf2.15`, or one release such as `tf2.4`. It picks the argument order, the defaults
            and the maths. A process has one era, so naming a second is an error.
        keras3: Packages or modules whose layers are written for Keras 3, and are left alone.
    """
    chosen = era_for(era)
    return _switch_on(chosen, _shims_of(chosen), keras3)


def enable(*names: str, era: str | None = None, keras3: Iterable[str] = ()) -> Installation:
    """Switch on only the named behaviours of Keras 2, beside those that are on already.

    Args:
        names: Behaviours from the manual's coverage table. One that the era lacks is passed over,
            and one that the backend lacks is an error. `old_names`, `old_members` and
            `old_arguments` stand for those kinds of rows.
        era: As for `install`.
        keras3: As for `install`.
    """
    chosen, rows = era_for(era), rows_of(Behaviour)
    known = {*_FIRST, *_LAST, *(row.name for row in rows)}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"`{unknown[0]}` is no behaviour. Use one of {', '.join(sorted(known))}.")
    for row in rows_of(Behaviour, chosen):
        if row.name in names and row.tensorflow_only and not ON_TENSORFLOW:
            raise UnsupportedError(
                f"`{row.name}` is about TensorFlow's own objects, so {keras.backend.backend()} "
                "cannot have it. Set KERAS_BACKEND=tensorflow, or port that code to `keras.ops` "
                f"and take the name out. It means: {row.description}"
            )
    wanted = set(names)
    while needed := {n for row in rows if row.name in wanted for n in row.needs} - wanted:
        wanted |= needed
    caller = sys._getframe(1).f_globals.get("__name__", "")
    return _switch_on(chosen, wanted, keras3, rewritten=[caller] if names else [])


def uninstall() -> None:
    """Undo `install` and `enable`. Names that were imported in the meantime keep their values."""
    _undo_to(0)


def current() -> Installation | None:
    """Unpickling it switches the same shims on in a process that has none."""
    return Installation(state.era, len(_applied)) if state.era else None


def switched_on() -> list[str]:
    return [patches.shim for patches in _applied if patches.shim]


def era_for(name: str | None) -> Era:
    """The era that a call means, which must be the one that is on, if any is."""
    if state.era is None:
        return era_named(name or DEFAULT_ERA)
    # An era's bare name fits each of its releases.
    if name in (None, state.era.name) or era_named(name).spelling == state.era.spelling:
        return state.era
    if state.is_inherited:  # The child is a program of its own, which knows its era.
        uninstall()
        return era_for(name)
    raise UnsupportedError(
        f"Keras 2's behaviours are on for {state.era.spelling}, so they cannot be on for {name} "
        "too. Name the same era in each `enable` and `install` and in `--from`, or call "
        "`optcompat.uninstall()` in between."
    )


def pass_on(**changes: Any) -> None:
    """Have child processes inherit what is on now. `changes` are fields of `Inheritance`."""
    assert state.inheritance is not None
    keras3, rewritten = _keras3_code.declared()
    now = replace(state.inheritance, shims=switched_on(), keras3=keras3, rewritten=rewritten)
    if (now := replace(now, **changes)) != state.inheritance or len(_applied) == 1:
        _applied.append(patches := Patches())
        patches.set(state, inheritance=now)
        now.leave(patches)


def undone_with_the_shims() -> Patches:
    _applied.append(patches := Patches())
    return patches


def inherit() -> None:
    """Switch on what the parent process had on."""
    if state.era is None and (left := Inheritance.from_environment()):
        _switch_on(era_named(left.era), left.shims, left.keras3, left.rewritten)
        _applied[0].set(state, is_inherited=True)
        if left.then:
            pkgutil.resolve_name(left.then)(**left.options)


def shim_module(name: str) -> ModuleType:
    file = (_FIRST | _LAST).get(name, f"behaviours.{name}")
    return importlib.import_module(f"{__name__}.{file}")


def _enable_in_worker(era: str, *names: str) -> Installation:
    """Stored pickles name this function."""
    return current() or _switch_on(era_named(era), names, ())


def _shims_of(era: Era) -> list[str]:
    """The shims that the era and the backend have, in the order in which they are applied."""
    rows = [row for row in rows_of(Behaviour, era) if ON_TENSORFLOW or not row.tensorflow_only]
    return [*_FIRST, *(row.name for row in rows), *_LAST]


def _switch_on(
    era: Era, wanted: Iterable[str], keras3: Iterable[str], rewritten: Iterable[str] = ()
) -> Installation:
    on_before, earlier = len(_applied), switched_on()
    new = set(wanted).difference(earlier)
    try:
        if not _applied:
            _start(era)
        for name in (name for name in _shims_of(era) if name in new):
            _applied.append(patches := Patches(name))
            shim_module(name).install(patches, era)
            if name == "old_names" and "symbolic_functions" in earlier:
                shim_module("symbolic_functions").cover_new_names(patches)
    except BaseException:
        _undo_to(on_before)
        raise
    _keras3_code.declare([keras3] if isinstance(keras3, str) else keras3, rewritten)
    pass_on()
    return Installation(era, on_before)


def _start(era: Era) -> None:
    require_tested_keras()
    if ON_TENSORFLOW:
        # The first import of this makes a second module, which would lack the patches.
        importlib.import_module("tensorflow.compat.v1")
    _applied.append(patches := Patches())
    patches.set(state, era=era, inheritance=Inheritance(era.spelling, [], [], []))
    children.reach_own_environments(patches)


def _undo_to(count: int) -> None:
    while len(_applied) > count:
        _applied.pop().undo()
    if not _applied:
        _keras3_code.forget_names()

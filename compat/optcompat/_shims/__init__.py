"""Applies the catalog's rows to the running Keras 3, in a way that can be undone."""

import importlib
from collections.abc import Iterable
from typing import Any, Self

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.patches import Patches
from optcompat._phase import state

# The shims that apply whole kinds of rows, with their modules. Arguments are translated by the
# outermost wrapper, so that a behaviour sees Keras 3's keywords whether or not that shim is on.
_FIRST = {"old_names": "names", "old_members": "members"}
_LAST = {"old_arguments": "arguments"}


class Installation:
    """What `install` and `enable` return. A `with` statement ends with what was on before it."""

    def __init__(self, era: Era, shims: Iterable[str]) -> None:
        self.era = era
        self._shims = frozenset(shims)
        self._before: Installation | None = None
        self._entered_from: list[Installation | None] = []

    def __enter__(self) -> Self:
        self._entered_from.append(self._before)
        return self

    def __exit__(self, *exception: object) -> None:
        _switch_to(self._entered_from.pop() if self._entered_from else self._before)

    def __reduce__(self) -> tuple[Any, ...]:
        return _enable_in_worker, (self.era.spelling, *self._shims)

    def __repr__(self) -> str:
        return f"<optcompat installed for {self.era.spelling}>"


_current: Installation | None = None
_patches = Patches()


def install(era: str | None = None) -> Installation:
    """Make Keras 3 answer to Keras 2's names and arguments, and train as it did.

    Call it before the imports of the legacy code. A second call changes nothing, unless it names
    another era.

    Args:
        era: What the code was written for: `keras2.2`, `keras2.3`, `tf2.10` (the default) or
            `tf2.15`, or one release such as `tf2.4`. It picks the argument order, the defaults
            and the maths.
    """
    return enable(*_modules(_era_named(era)), era=era)


def enable(*names: str, era: str | None = None) -> Installation:
    """Switch on only the named behaviours of Keras 2, beside those that are on already.

    Args:
        names: Behaviours from the manual's coverage table. One that the era lacks is passed over.
            `old_names`, `old_members` and `old_arguments` stand for those kinds of rows.
        era: As for `install`. Naming another era than before switches the earlier ones off.
    """
    chosen = _era_named(era)
    behaviours = rows_of(Behaviour)
    known = {*_FIRST, *_LAST, *(row.name for row in behaviours)}
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"`{unknown[0]}` is no behaviour. Use one of {', '.join(sorted(known))}.")
    wanted = set(names)
    while needed := {n for row in behaviours if row.name in wanted for n in row.needs} - wanted:
        wanted |= needed
    before = _current
    already = before._shims if before and before.era.spelling == chosen.spelling else None
    if before and already is not None and wanted <= already:
        installation = before
    else:
        installation = Installation(chosen, wanted.union(already or ()))
    _switch_to(installation)
    installation._before = before
    return installation


def uninstall() -> None:
    """Undo `install` and `enable`. Names that were imported in the meantime keep their values."""
    _switch_to(None)


def current() -> Installation | None:
    """Unpickling it switches the same shims on in a process that has none."""
    return _current


def _enable_in_worker(era: str, *names: str) -> Installation:
    return _current or enable(*names, era=era)


def _era_named(name: str | None) -> Era:
    return _current.era if _current and not name else era_named(name or DEFAULT_ERA)


def _modules(era: Era) -> dict[str, str]:
    """The module of each shim of the era, in the order in which they are applied."""
    rows = [row for row in rows_of(Behaviour, era) if ON_TENSORFLOW or not row.tensorflow_only]
    behaviours = {row.name: f"behaviours.{row.name}" for row in rows}
    return _FIRST | behaviours | _LAST


def _switch_to(installation: Installation | None) -> None:
    global _current
    if installation is _current:
        return
    _patches.undo()
    _current = installation
    if installation is None:
        return
    era = installation.era
    _patches.set(state, era=era)
    if ON_TENSORFLOW:
        # The first import of this makes a second module, which would lack the patches.
        importlib.import_module("tensorflow.compat.v1")
    try:
        for name, module in _modules(era).items():
            if name in installation._shims:
                importlib.import_module(f"{__name__}.{module}").install(_patches, era)
    except BaseException:
        uninstall()
        raise

"""Puts the legacy classes under the old import paths."""

from typing import Self

from optcompat import experimental, keras22, keras23
from optcompat._backend import ON_TENSORFLOW
from optcompat._lookup import LEGACY
from optcompat._shims import addons, backend, import_paths, internals, training, variables
from optcompat._shims.patches import Patches

_LOOKUPS = {
    "keras2.2": keras22._LOOKUP,
    "keras2.3": keras23._LOOKUP,
    "tf2.10": LEGACY,
    "tf2.15": experimental._LOOKUP,
}


class Installation:
    """What `install` returns. Used in a `with` statement, it is undone at the end."""

    def __init__(self, era: str) -> None:
        self.era = era
        self._patches = Patches()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        uninstall()

    def __repr__(self) -> str:
        return f"<optcompat installed for {self.era}>"


_current: Installation | None = None


def install(era: str | None = None) -> Installation:
    """Make the old import paths, strings in `compile()` and `K.set_value` work as they did.

    Call it before the imports of the legacy code. A second call changes nothing, unless it names
    another era.

    Args:
        era: What the code was written for: `keras2.2`, `keras2.3`, `tf2.10` (the default) or
            `tf2.15`. It picks the argument order, the defaults and the maths.
    """
    global _current
    if _current is not None and era in (None, _current.era):
        return _current
    era = era or "tf2.10"
    if era not in _LOOKUPS:
        raise ValueError(f"`{era}` is not an era. Use one of {', '.join(_LOOKUPS)}.")
    uninstall()
    installation = _current = Installation(era)
    patches = installation._patches
    try:
        import_paths.install(patches, _LOOKUPS[era])
        backend.install(patches)
        training.install(patches, _LOOKUPS[era])
        if ON_TENSORFLOW:
            internals.install(patches)
            variables.install(patches)
            addons.install(patches)
    except BaseException:
        uninstall()
        raise
    return installation


def uninstall() -> None:
    """Undo `install`. Names that were imported in the meantime keep their values."""
    global _current
    if _current is not None:
        _current._patches.undo()
        _current = None

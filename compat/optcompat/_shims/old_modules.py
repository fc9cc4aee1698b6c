"""What stands for Keras 2's modules, and for the names in them that are not brought back."""

import functools
import inspect
from abc import ABCMeta
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from optcatalog.api import keras_internals, paths
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.api.releases import interface, sources
from optcatalog.api.rows import NotCovered
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import UnsupportedError
from optcompat._phase import state
from optcompat._shims.modules import find, load

ABSENT = object()

_being_looked_up: set[tuple[str, str]] = set()


class View(ModuleType):
    """An old module. A name that it does not hold comes from its first source, else from the list
    of the old releases' names, else from its other sources."""

    def __init__(self, name: str, *sources: Any) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None, is_package=True)
        self.__path__ = []
        self._sources = sources

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if self._is_exported(name)]
        found = ABSENT
        if not name.startswith("__") or name in ("__version__", "__internal__"):
            for candidate in self._candidates(name):
                if candidate is not ABSENT and not isinstance(candidate, Private):
                    return candidate
                found = candidate if found is ABSENT else found
        if found is ABSENT:
            raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")
        return found

    def __setattr__(self, name: str, value: object) -> None:
        """Importing the file `merging.add` must not hide the function `add` in its package."""
        is_file = isinstance(value, View) and value.__name__ == f"{self.__name__}.{name}"
        if not (is_file and inspect.isfunction(getattr(self, name, None))):
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        vars(self).pop(name, None)

    def _candidates(self, name: str) -> Iterator[Any]:
        yield from (getattr(source, name, ABSENT) for source in self._sources[:1])
        path, root = paths.canonical(self.__name__)
        if root and state.era:
            # `tf_keras.layers` had only the exported names, and a library may test for one.
            is_source = root.private or (root.path == "keras" and path not in _public_modules())
            if is_source or name == "__internal__" or "__internal__" in path:
                yield from_old_source(path, name, (state.era.name, *sources.RELEASES))
        yield from (getattr(source, name, ABSENT) for source in self._sources[1:])

    def _is_exported(self, name: str) -> bool:
        """A submodule such as `random` or `utils` would hide the program's own import."""
        return not name.startswith("_") and (
            not isinstance(getattr(self, name), ModuleType)
            or name in LEAKED_BY_STAR_IMPORT
            or f"{paths.canonical(self.__name__)[0]}.{name}" in _public_modules()
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that goes to a worker process takes the modules that it uses along."""
        return load, (self.__name__,)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(n for source in self._sources[:1] for n in dir(source))})


def _public_modules() -> frozenset[str]:
    return interface("tf2.15").modules | {"keras.applications"}


class StandIn(ABCMeta):
    """A class for a name that is not covered. Importing it, or deriving from it, does no harm."""

    _row: NotCovered
    _path: str

    @classmethod
    def of(cls, row: NotCovered, path: str) -> "StandIn":
        return cls(path.rpartition(".")[2], (), {"_row": row, "_path": path})

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(cls._row.message(cls._path))

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return StandIn.of(cls._row, f"{cls._path}.{name}")


class Private(StandIn):
    """For a name of Keras 2's source that has no row in the catalog."""


class _PrivateDecorator(Private):
    """It is applied at import, so the error waits until the decorated function is called."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 1 or not callable(args[0]):
            return cls  # It was given its options, as in `@run_with(modes)`.
        refusal = Private.of(cls._row, cls._path)
        if isinstance(args[0], type):
            return refusal
        return functools.wraps(args[0])(lambda *args, **kwargs: refusal())


def from_old_source(module: str, name: str, releases: Iterable[str]) -> Any:
    """What stands for a name that the source of one of these releases had, or else `ABSENT`."""
    member = sources.member(module, name, releases)
    if member is None:
        is_internal = (module, name) == ("keras", "__internal__")
        return source_module(f"{module}.{name}") if is_internal else ABSENT
    if (module, name) in _being_looked_up:
        return ABSENT  # A package's name leads to one of its files, whose view asks the package.
    _being_looked_up.add((module, name))
    try:
        return _value_of(member, is_own=member.path == f"{module}.{name}")
    finally:
        _being_looked_up.discard((module, name))


def _value_of(member: sources.Member, is_own: bool) -> Any:
    path = member.path
    if is_own and sources.is_module(path):
        return source_module(path)
    is_exported = path.rpartition(".")[0] in _public_modules()
    if (is_exported or not is_own) and (found := find(path)) is not None:
        return found
    name = path.rpartition(".")[2]
    if name in keras_internals.CONSTANTS:
        return keras_internals.CONSTANTS[name]
    working = keras_internals.WORKING.get(name)
    if working and (ON_TENSORFLOW or not working.startswith("optcompat._shims.internals")):
        return load(working)
    return _stand_in(member)


@functools.cache
def _stand_in(member: sources.Member) -> StandIn:
    kind = _PrivateDecorator if member.is_decorator else Private
    return kind.of(NotCovered(member.path, keras_internals.WAY_OUT), member.path)


views: dict[str, View] = {}
"""By their paths from `keras`, while the old names are on."""


def source_module(path: str) -> View:
    """One module for all the ways to import it."""
    if path not in views:
        views[path] = View(path)
    return views[path]

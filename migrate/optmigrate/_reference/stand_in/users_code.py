"""The user's modules, imported a second time with tf-keras in the place of `keras`.

Nothing global changes: the modules get an `__import__` of their own, and stay out of `sys.modules`.
"""

import builtins
import importlib
import importlib.machinery
import importlib.util
import pkgutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from optcatalog.eras import Era
from optmigrate._reference.stand_in import paths

_ALSO_IN_TF_KERAS = ("ops", "random")
"""Code that was ported to these modules of Keras 3 can compute with them in tf-keras too."""


class _View(ModuleType):
    """A module of Keras 2 under any of its old paths, or a module of TensorFlow that holds one."""

    def __init__(self, path: str, era: Era) -> None:
        super().__init__(path)
        self._era = era

    def __getattr__(self, name: str) -> object:
        path, module = f"{self.__name__}.{name}", self._module()
        if name == "__all__":
            return [name for name in dir(module) if not name.startswith("_")]
        if name.startswith("__") or not _is_viewed(path):
            return getattr(module, name)
        if paths.root_of(self.__name__) is None:
            return _View(path, self._era)
        if name in _ALSO_IN_TF_KERAS:
            return getattr(keras, name)
        with suppress(AttributeError):
            found = paths.find(path, self._era)
            return _View(path, self._era) if isinstance(found, ModuleType) else found
        if path.startswith(paths.FROZEN_COPY):
            with suppress(AttributeError):
                return pkgutil.resolve_name(path)
        if not name.islower():
            raise AttributeError(f"tf-keras has no `{path}`")
        return _View(path, self._era)  # Code may import a function that the model never calls.

    def _module(self) -> ModuleType | None:
        if paths.root_of(self.__name__):
            return paths.find_module(self.__name__, self._era)
        return importlib.import_module(self.__name__)


def _is_viewed(path: str) -> bool:
    return paths.root_of(path) is not None or paths.leads_to_a_root(path)


class Importer:
    def __init__(self, era: Era) -> None:
        self._era = era
        self._folders: list[str] = []
        self._modules: dict[str, ModuleType] = {}

    def members(self, place: str) -> dict[str, Any]:
        """Of a .py file or of a module, as `--custom-objects` takes them."""
        is_file = place.endswith(".py")
        self._folders.insert(0, str(Path(place).resolve().parent if is_file else Path.cwd()))
        name = Path(place).stem if is_file else place
        return vars(self._own(name) or self._run(importlib.util.find_spec(name)))

    def _own(self, name: str) -> ModuleType | None:
        """The module if it lies beside the user's files; None for a library."""
        if name in self._modules:
            return self._modules[name]
        above, _, last = name.rpartition(".")
        parent = self._own(above) if above else None
        folders = getattr(parent, "__path__", []) if above else self._folders
        spec = importlib.machinery.PathFinder.find_spec(name, list(folders))
        if spec is None or (spec.origin is None and not above and _is_installed(name)):
            return None
        module = self._run(spec)
        if parent:
            setattr(parent, last, module)
        return module

    def _run(self, spec: ModuleSpec | None) -> ModuleType:
        assert spec is not None
        module = self._modules[spec.name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        assert spec.loader is not None
        spec.loader.exec_module(module)
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: object = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level:
            name = importlib.util.resolve_name("." * level + name, (globals or {})["__package__"])
        bound = name if fromlist else name.partition(".")[0]
        if _is_viewed(bound):
            return _View(bound, self._era)
        if (module := self._own(name)) is None:
            return builtins.__import__(name, fromlist=fromlist or ())
        for member in fromlist or ():
            if not hasattr(module, member):
                self._own(f"{name}.{member}")
        return self._modules[bound]


def _is_installed(name: str) -> bool:
    """A folder without `__init__.py` does not hide a library of the same name."""
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None

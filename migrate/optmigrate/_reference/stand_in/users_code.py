"""The user's modules, imported a second time with tf-keras in the place of `keras`.

Nothing global changes: the modules get an `__import__` of their own, and stay out of `sys.modules`.
"""

import builtins
import importlib
import importlib.machinery
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import keras

from optcatalog.eras import Era
from optmigrate._reference.stand_in import paths

_ALSO_IN_TF_KERAS = ("ops", "random")
"""Code that was ported to these modules of Keras 3 can compute with them in tf-keras too."""
_NEVER_IMPORTED_AGAIN = {
    *sys.stdlib_module_names - {"__main__"},
    *("keras", "numpy", "optcatalog", "optcompat", "optmigrate", "tensorflow", "tf_keras"),
}
_USE_OF_KERAS = re.compile(rb"(?m)^\s*(import|from) .*\bkeras\b|\btf\.keras\.")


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
    """With `libraries`, installed packages that import Keras are imported a second time too."""

    def __init__(self, era: Era, *, libraries: bool = False) -> None:
        self._era, self._libraries = era, libraries
        self._folders: list[str] = []
        self._modules: dict[str, ModuleType] = {}
        self._functions: dict[FunctionType, FunctionType] = {}
        self.passed_over_a_library = False
        """Whether the code imports a package that `libraries` would make a difference to."""

    def members(self, place: str) -> dict[str, Any]:
        """Of a .py file or of a module, as `--custom-objects` takes them."""
        folder, name = Path.cwd(), place
        if place.endswith(".py"):
            file = Path(place).resolve()
            folder = file.parent
            if re.search(rb"(?m)^\s*from \.", file.read_bytes()):  # It needs its package around it.
                folder = next(one for one in folder.parents if not (one / "__init__.py").is_file())
            name = ".".join(file.relative_to(folder).with_suffix("").parts)
        self._folders.insert(0, str(folder))
        return vars(self._own(name) or self._run(importlib.util.find_spec(name)))

    def twin(self, value: Any) -> Any:
        """The same for tf-keras, of a function or a class that the caller gave as an object.

        A function is copied, with twins of the globals that it names. So no script runs again.
        """
        if isinstance(value, ModuleType):
            if _is_viewed(value.__name__):
                return _View(value.__name__, self._era)
            return self._own(value.__name__) or value
        if not isinstance(value, type | FunctionType):
            return value
        package, *inside = (value.__module__ or "").split(".")
        if package == "keras":  # `keras.src.layers.core.dense` has `keras.layers.Dense`.
            return paths.find(".".join(["keras", *inside[1:2], value.__name__]), self._era)
        if package in _NEVER_IMPORTED_AGAIN:
            return value
        if isinstance(value, FunctionType):
            return self._copy(value)
        if not any(base.__module__.startswith("keras.") for base in value.__mro__):
            return value
        if package == "__main__" or "." in value.__qualname__:
            raise ImportError(f"the class {value.__name__} is in no module of its own")
        return getattr(self._module_of(value), value.__name__)

    def _module_of(self, cls: type) -> ModuleType:
        name = cls.__module__
        return self._modules.get(name) or self._run(sys.modules[name].__spec__)

    def _copy(self, function: FunctionType) -> FunctionType:
        if function not in self._functions:
            names = {**function.__globals__, "__builtins__": self._builtins()}
            cells = tuple(CellType() for _ in function.__closure__ or ())
            code, defaults = function.__code__, function.__defaults__
            copy = self._functions[function] = FunctionType(code, names, None, defaults, cells)
            copy.__kwdefaults__ = function.__kwdefaults__
            for name in _names_in(code) & function.__globals__.keys():
                names[name] = self.twin(names[name])
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self.twin(original.cell_contents)
        return self._functions[function]

    def _own(self, name: str) -> ModuleType | None:
        """The module if it is to be imported a second time; None if the first one serves."""
        if name in self._modules:
            return self._modules[name]
        above, _, last = name.rpartition(".")
        parent = self._own(above) if above else None
        folders = getattr(parent, "__path__", []) if above else self._folders
        spec = importlib.machinery.PathFinder.find_spec(name, list(folders))
        if not above and (spec is None or (spec.origin is None and _is_installed(name))):
            spec = self._library(name)
        if spec is None or isinstance(spec.loader, importlib.machinery.ExtensionFileLoader):
            return None
        module = self._run(spec)
        if parent:
            setattr(parent, last, module)
        return module

    def _library(self, name: str) -> ModuleSpec | None:
        if name in _NEVER_IMPORTED_AGAIN or not _imports_keras(name):
            return None
        self.passed_over_a_library = not self._libraries
        return sys.modules[name].__spec__ if self._libraries else None

    def _builtins(self) -> dict[str, Any]:
        return {**vars(builtins), "__import__": self._import}

    def _run(self, spec: ModuleSpec | None) -> ModuleType:
        assert spec is not None
        module = self._modules[spec.name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = self._builtins()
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


def _imports_keras(package: str) -> bool:
    """The converter has imported the user's code already, so the modules that count are loaded."""
    loaded = [one for name, one in list(sys.modules.items()) if name.partition(".")[0] == package]
    files = (Path(vars(module).get("__file__") or "") for module in loaded if module)
    sources = (file.read_bytes() for file in files if file.suffix == ".py" and file.is_file())
    return package in sys.modules and any(map(_USE_OF_KERAS.search, sources))


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*inner)

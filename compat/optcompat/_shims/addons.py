"""Lets TensorFlow Addons be imported on Keras 3.

Its `__init__` imports every part of the package, and some parts need what TensorFlow has removed.
Here the package loads each part on first use instead, so only a part that is used can fail. Where
Addons is not installed, `optcompat.addons` stands in for its optimizers.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from optcatalog.addons import FILES, PACKAGE
from optcompat import addons
from optcompat._hooks.patches import Patches

_OPTIMIZERS = f"{PACKAGE}.optimizers"
_STOOD_IN_FOR = {PACKAGE, _OPTIMIZERS, *(f"{_OPTIMIZERS}.{file}" for file in FILES.values())}
_DEFINED_IN = {"__version__": "version", "register_all": "register"}


class _PartsOnDemand(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def part(name: str) -> Any:
            if name == "types":
                return importlib.import_module(f"{PACKAGE}.utils.types")
            if name in _DEFINED_IN:
                return getattr(importlib.import_module(f"{PACKAGE}.{_DEFINED_IN[name]}"), name)
            if PathFinder.find_spec(name, list(module.__path__)) is None:
                raise AttributeError(f"module '{PACKAGE}' has no attribute '{name}'")
            try:
                return importlib.import_module(f"{PACKAGE}.{name}")
            except (ImportError, AttributeError) as error:
                raise ImportError(
                    f"{PACKAGE}.{name} does not work on Keras 3 ({error}). Replace this part; "
                    "the other parts of TensorFlow Addons do not need it."
                ) from error

        vars(module)["__getattr__"] = part


class _StandIn(ModuleType):
    """The package, or one of its modules of optimizers."""

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__}.{name}"
        if path in _STOOD_IN_FOR:
            return importlib.import_module(path)
        if name in FILES and self.__name__ != PACKAGE:
            return getattr(addons, name)
        if name.startswith("_"):
            raise AttributeError(name)
        raise _missing(path)


def _missing(path: str) -> ImportError:
    return ModuleNotFoundError(
        f"{path} needs TensorFlow Addons, which is not installed. optcompat stands in only for "
        f"{', '.join(FILES)}. Run `pip install --no-deps tensorflow-addons 'typeguard<3'`."
    )


class _Finder:
    def __init__(self, patches: Patches) -> None:
        self._patches = patches

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if name == PACKAGE and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _PartsOnDemand(name, spec.origin)
            return spec
        if name == PACKAGE or isinstance(sys.modules.get(name.rpartition(".")[0]), _StandIn):
            if name not in _STOOD_IN_FOR:
                raise _missing(name)
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = _StandIn(spec.name)
        vars(module)["__version__"] = "0.23.0"  # The release whose maths ours have.
        self._patches.set_item(sys.modules, spec.name, module)
        return module

    def exec_module(self, module: ModuleType) -> None:
        pass


def install(patches: Patches) -> None:
    patches.prepend(sys.meta_path, _Finder(patches))

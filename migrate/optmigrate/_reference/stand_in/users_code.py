"""The user's modules, imported a second time with tf-keras in the place of `keras`.

Nothing global changes: the modules get an `__import__` of their own, and stay out of `sys.modules`.
"""

import builtins
import importlib
import importlib.machinery
import importlib.util
import re
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import keras
import tf_keras
from tf_keras.src.layers.rnn import gru_v1, lstm_v1

from optcatalog.eras import KERAS22, Release

_KERAS = re.compile(r"(?:tensorflow(?:\.python|\.compat\.v[12])?\.)?keras((?:\.\w+)*)")
_ABOVE_KERAS = re.compile(r"tensorflow(\.python|\.compat(\.v[12])?)?")
_PUBLIC = ("layers", "backend", "utils", "models", "losses", "initializers", "activations")
_WITH_HARD_SIGMOID = {"LSTM": lstm_v1.LSTM, "GRU": gru_v1.GRU}


class _View(ModuleType):
    """A module of Keras 2 under any of its old paths, or a module of TensorFlow that holds one."""

    def __init__(self, path: str, release: Release) -> None:
        super().__init__(path)
        self._release, self._places = release, []
        below = _KERAS.fullmatch(path)
        for name in (f"tf_keras{below[1]}", f"tf_keras.src{below[1]}") if below else (path,):
            with suppress(ImportError):
                self._places.append(importlib.import_module(name))
        if below:  # `keras.engine.topology.Layer` is found as `keras.layers.Layer`.
            self._places += [getattr(tf_keras, name) for name in _PUBLIC]

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__}.{name}"
        if name == "__all__":
            return [name for name in dir(self._places[0]) if not name.startswith("_")]
        if name.startswith("__"):
            return getattr(self._places[0], name)
        if name in ("ops", "random") and _KERAS.fullmatch(self.__name__):
            return getattr(keras, name)  # Code for Keras 3 can compute with these in tf-keras too.
        if name in _WITH_HARD_SIGMOID and self._release.era == KERAS22:
            return _WITH_HARD_SIGMOID[name]
        if _ABOVE_KERAS.fullmatch(self.__name__):
            return (
                _View(path, self._release) if _is_viewed(path) else getattr(self._places[0], name)
            )
        found = (getattr(place, name) for place in self._places if hasattr(place, name))
        value = next(found, None)
        if value is None and not name.islower():
            raise AttributeError(f"tf-keras has no `{path}`")
        return (
            _View(path, self._release) if value is None or isinstance(value, ModuleType) else value
        )


def _is_viewed(path: str) -> bool:
    return bool(_KERAS.fullmatch(path) or _ABOVE_KERAS.fullmatch(path))


class Importer:
    def __init__(self, release: Release) -> None:
        self._release = release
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

    def _run(self, spec: Any) -> ModuleType:
        module = self._modules[spec.name] = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
        spec.loader.exec_module(module)
        return module

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if level:
            name = importlib.util.resolve_name("." * level + name, globals["__package__"])
        bound = name if fromlist else name.partition(".")[0]
        if _is_viewed(bound):
            return _View(bound, self._release)
        if (module := self._own(name)) is None:
            return builtins.__import__(name, fromlist=fromlist)
        for member in fromlist or ():
            if not hasattr(module, member):
                self._own(f"{name}.{member}")
        return self._modules[bound]


def _is_installed(name: str) -> bool:
    """A folder without `__init__.py` does not hide a library of the same name."""
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None

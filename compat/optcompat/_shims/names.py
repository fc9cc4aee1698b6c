"""The rows about modules and names: an alias, a helper, or a stand-in that raises when used."""

import contextlib
import functools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from optcatalog.api import paths
from optcatalog.api.rows import Moved, NotCovered, Replaced
from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import UnsupportedError
from optcompat._shims import addons, optimizers
from optcompat._shims.modules import TF_KERAS, keras_roots, load, submodules
from optcompat._shims.patches import Patches

_FROZEN = "tensorflow.python.keras"
_PLAIN_MODULES = ("math", "numpy", "tensorflow")
"""Names such as `K.tf` stand for these, which need no view."""


def install(patches: Patches, era: Era) -> None:
    optimizers.install(patches, era)
    old_paths = _OldPaths(patches, era)
    old_paths.apply_rows()
    old_paths.hide_real_modules()
    patches.prepend(sys.meta_path, old_paths)
    if ON_TENSORFLOW:
        addons.install(patches)


class _View(ModuleType):
    """An old module. A name that it does not hold comes from the first source that has it."""

    def __init__(self, name: str, *sources: Any) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None, is_package=True)
        self.__path__ = []
        self._sources = sources

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # Keras 3's submodules are left out: `random` would hide the program's own import.
            return [n for n in dir(self) if n[0] != "_" and not _is_in_keras3(getattr(self, n))]
        if name[:2] != "__" or name == "__version__":
            for source in self._sources:
                if hasattr(source, name):
                    return getattr(source, name)
        raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")

    def __dir__(self) -> list[str]:
        return sorted(
            {*vars(self), *(name for source in self._sources[:1] for name in dir(source))}
        )


def _is_in_keras3(value: Any) -> bool:
    return type(value) is ModuleType and "keras" in value.__name__


class _NotCovered(type):
    """A class that stands for what is gone. Importing it, or deriving from it, does no harm yet."""

    _row: NotCovered
    _path: str

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(cls._row.message(cls._path))

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _stand_in(cls._row, f"{cls._path}.{name}")


def _stand_in(row: NotCovered, path: str) -> Any:
    return _NotCovered(path.rpartition(".")[2], (), {"_row": row, "_path": path})


class _OldPaths:
    """Sets each row's name in its module, and finds the old modules for `import`."""

    def __init__(self, patches: Patches, era: Era) -> None:
        self.patches, self.era = patches, era
        self.rows = {
            old: row
            for old, row in paths.names(era).items()
            if ON_TENSORFLOW or not _needs_tensorflow(row)
        }
        self.parents = {old.rpartition(".")[0] for old in self.rows}
        self.views: dict[str, _View] = {}
        self.real: dict[str, list[ModuleType]] = {}

    def apply_rows(self) -> None:
        values, later = {}, []
        for old, row in self.rows.items():
            if _is_in_compat_v1(row) and old not in paths.ROOTS:
                later.append(old)
                continue
            with contextlib.suppress(ModuleNotFoundError):  # An older release may lack the target.
                value = self._value(old)
                if isinstance(value, ModuleType) and value.__name__ == f"keras._tf_keras.{old}":
                    self.patches.set_item(sys.modules, old, value)  # `tf.keras` still has it.
                elif isinstance(value, ModuleType) and value.__name__ not in _PLAIN_MODULES:
                    value = self.views[old] = _View(old, value)
                values[old] = value
        for parent in {old.rpartition(".")[0] for old in later}:
            # These are looked up when they are used, as a behaviour may yet replace them.
            self.patches.set(load(parent), __getattr__=functools.partial(self._late, parent))
        for old, value in values.items():
            self._set(old, value)
        for old, row in self.rows.items():
            if isinstance(row, Moved) and old in self.views and row.new in self.views:
                self.views[old]._sources = (self.views[row.new],)

    def _late(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self.rows:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        return self._value(f"{module}.{name}")

    def _value(self, old: str) -> Any:
        end = paths.follow(old, self.era)
        if isinstance(end.row, NotCovered):
            return _stand_in(end.row, old)
        if isinstance(end.row, Replaced):
            if end.row.helper.startswith("optmigrate."):  # Not imported unless it is called.
                helper = end.row.helper
                return lambda *args, **kwargs: load(helper)(*args, **kwargs)
            by_tensorflow = end.row.helper.startswith("tensorflow.") and not ON_TENSORFLOW
            return load(((by_tensorflow and end.row.plain) or end.row.helper) + end.rest)
        if end.path in self.parents and not _exists(end.path):
            return _View(end.path)  # It holds nothing but other rows' names.
        return load(end.path)

    def _set(self, path: str, value: Any) -> None:
        parent, _, name = path.rpartition(".")
        for module in self._modules(parent):
            self.patches.set(module, **{name: value})
            if "__all__" in vars(module) and name not in module.__all__ and "keras" in path:
                self.patches.set(module, __all__=[*module.__all__, name])

    def _modules(self, path: str) -> Sequence[ModuleType]:
        """Each module at this path. One is made if there is none."""
        if path not in self.views and path not in self.real:
            package, _, rest = path.removeprefix("tensorflow.").partition(".")
            found = submodules(rest) if package == "keras" else [_exists(path)]
            self.real[path] = [module for module in found if isinstance(module, ModuleType)]
            if not self.real[path]:
                self.views[path] = _View(path)
                if path not in self.rows:  # `keras.optimizers.adam` is a class too.
                    self._set(path, self.views[path])
        return [self.views[path]] if path in self.views else self.real[path]

    def hide_real_modules(self) -> None:
        """Some old paths lead to something else now, such as TensorFlow's frozen Keras 2."""
        for root in keras_roots():
            if not hasattr(root, "saving"):  # tf.keras had it from 2.12 to 2.15.
                self.patches.set(root, saving=load("keras.saving"))
        for name in sorted(name for name in sys.modules if "keras" in name or name in self.views):
            path, root = paths.canonical(name)
            if name.startswith(_FROZEN):
                # What no row and no Keras 3 module stands for stays TensorFlow's.
                if isinstance(ours := self.views.get(path) or _exists(path), ModuleType):
                    self._register(name, _View(name, ours, sys.modules[name]))
            elif path in self.views and (root is None or (root.alive and not root.private)):
                self.patches.set_item(sys.modules, name, self.views[path])

    def _register(self, name: str, module: ModuleType) -> None:
        parent, _, child = name.rpartition(".")
        self.patches.set_item(sys.modules, name, module)
        if parent:
            self.patches.set(sys.modules[parent], **{child: module})

    def find_spec(
        self, name: str, folders: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        path, root = paths.canonical(name)
        parent, _, child = name.rpartition(".")
        if root and (
            root.era or (root.private and root.alive and PathFinder.find_spec(name, folders))
        ):
            return None
        if name in self.views or (root and name == root.path and not root.importable):
            source = self.views.get(name) or load(path.replace("keras", TF_KERAS, 1))
        elif path in self.views:
            source = self.views[path]
        elif isinstance(self.rows.get(path), NotCovered):
            source = self._value(path)
        elif isinstance(sys.modules.get(parent), _View):
            source = getattr(sys.modules[parent], child, None)
        else:
            source = None
        if not isinstance(source, ModuleType | _NotCovered):
            leads_to_a_root = any(other.startswith(f"{name}.") for other in _OUR_ROOTS)
            if not leads_to_a_root or PathFinder.find_spec(name, folders):
                return None
        return ModuleSpec(name, self, loader_state=source, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        view = _View(spec.name, spec.loader_state)
        self._register(spec.name, view)  # The import does so too, but not in a way that is undone.
        return view

    def exec_module(self, module: ModuleType) -> None:
        pass


_OUR_ROOTS = [
    path
    for path, root in paths.ROOTS.items()
    if not root.era and (ON_TENSORFLOW or not path.startswith("tensorflow"))
]


def _needs_tensorflow(row: paths.NameRow) -> bool:
    new = row.new if isinstance(row, Moved) else ""
    return any(p.startswith("tensorflow.") and ".keras." not in p for p in (row.old, new))


def _is_in_compat_v1(row: paths.NameRow) -> bool:
    return isinstance(row, Moved) and row.new == row.old.replace(".", ".compat.v1.", 1)


def _exists(path: str) -> Any:
    try:
        return load(path)
    except ModuleNotFoundError:
        return None

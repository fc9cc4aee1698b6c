"""Modules that stand for Keras 2's, and what makes `import` find them."""

import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from optcatalog.api import paths
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.api.rows import NotCovered
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import UnsupportedError
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import TF_KERAS, find, load

_FROZEN = "tensorflow.python.keras"
_PARENTS_OF_ROOTS = {
    prefix
    for path, root in paths.ROOTS.items()
    if not root.era and (ON_TENSORFLOW or not path.startswith("tensorflow"))
    for prefix in paths.prefixes(path.rpartition(".")[0])
}


class View(ModuleType):
    """An old module. A name that it does not hold comes from the first source that has it."""

    def __init__(self, name: str, *sources: Any) -> None:
        super().__init__(name)
        self.__spec__ = ModuleSpec(name, None, is_package=True)
        self.__path__ = []
        self._sources = sources

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            # A submodule such as `random` or `utils` would hide the program's own import.
            public = {n: getattr(self, n) for n in dir(self) if not n.startswith("_")}
            return [
                n
                for n, v in public.items()
                if n in LEAKED_BY_STAR_IMPORT or not isinstance(v, ModuleType)
            ]
        if not name.startswith("__") or name == "__version__":
            for source in self._sources:
                if hasattr(source, name):
                    return getattr(source, name)
        raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that goes to a worker process takes the modules that it uses along."""
        return load, (self.__name__,)

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(n for source in self._sources[:1] for n in dir(source))})


class StandIn(type):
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


class Finder(Loader):
    """Imports the old modules under every root, given each by its path from `keras`."""

    def __init__(self, patches: Patches, modules: Mapping[str, View | StandIn]) -> None:
        self.patches, self.modules = patches, modules

    def install(self) -> None:
        """Some old paths are imported already, and lead to something else."""
        for name in sorted(name for name in sys.modules if "keras" in name or name in self.modules):
            path, root = paths.canonical(name)
            ours = self.modules.get(path)
            if name.startswith(_FROZEN):
                # TensorFlow's frozen Keras 2 keeps what neither a row nor Keras 3 stands for.
                ours, frozen = ours or find(path), sys.modules[name]
                is_hidden = isinstance(ours, ModuleType)
                self._register(name, View(name, ours, frozen) if is_hidden else frozen)
            elif isinstance(ours, View) and (root is None or (root.alive and not root.private)):
                self.patches.set_item(sys.modules, name, ours)
        self.patches.prepend(sys.meta_path, self)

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
        if root and root.era:
            return None
        if root and name == root.path and not root.importable:
            source = self.modules.get(name) or load(path.replace("keras", TF_KERAS, 1))
            return self._spec(name, source)
        source = self.modules.get(path)
        if source is None and isinstance(sys.modules.get(parent), View):
            source = getattr(sys.modules[parent], child, None)
        if isinstance(source, ModuleType | StandIn) or name in _PARENTS_OF_ROOTS:
            # Keras 3's source files stay, and so does all that is installed outside Keras.
            may_be_real = root is None or (root.private and root.alive)
            if not (may_be_real and PathFinder.find_spec(name, folders)):
                return self._spec(name, source)
        return None

    def _spec(self, name: str, source: Any) -> ModuleSpec:
        return ModuleSpec(name, self, loader_state=source, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        view = View(spec.name, spec.loader_state)
        self._register(spec.name, view)  # The import does so too, but not in a way that is undone.
        return view

    def exec_module(self, module: ModuleType) -> None:
        pass

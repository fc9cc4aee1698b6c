"""What makes `import` find Keras 2's modules, under each of the names that Keras had."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from optcatalog.api import paths
from optcatalog.api.libraries import KEEP_TF_KERAS
from optcatalog.api.releases import sources
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import TF_KERAS, find, load
from optcompat._shims.old_modules import StandIn, View, source_module

_FROZEN = "tensorflow.python.keras"
_PARENTS_OF_ROOTS = {
    prefix
    for path in paths.ROOTS
    if ON_TENSORFLOW or not path.startswith("tensorflow")
    for prefix in paths.prefixes(path.rpartition(".")[0])
}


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
        if _is_from_the_real_package(name):
            return None
        if root and name == root.path and not root.importable:
            source = self.modules.get(name) or load(path.replace("keras", TF_KERAS, 1))
            return self._spec(name, source)
        source = self.modules.get(path)
        if source is None and isinstance(sys.modules.get(parent), View):
            source = getattr(sys.modules[parent], child, None)
        # Keras 3's source files stay, and so does all that is installed outside Keras.
        may_be_real = root is None or (root.private and root.alive)
        if not isinstance(source, ModuleType | StandIn) and name not in _PARENTS_OF_ROOTS:
            if not (root and sources.is_module(path)):
                return None
            source, may_be_real = source_module(path), True
        if may_be_real and PathFinder.find_spec(name, folders):
            return None
        return self._spec(name, source)

    def _spec(self, name: str, source: Any) -> ModuleSpec:
        return ModuleSpec(name, self, loader_state=source, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        view = View(spec.name, spec.loader_state)
        self._register(spec.name, view)  # The import does so too, but not in a way that is undone.
        return view

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "tf_keras":
            vars(module)["__version__"] = "2.15.0"  # Libraries refuse a 3 here.
            if PathFinder.find_spec("tf_keras"):
                warnings.warn(
                    "`tf_keras` leads to Keras 3 with Keras 2's behaviours, as `tf.keras` does. "
                    f"To keep the installed tf-keras, set {KEEP_TF_KERAS}=1.",
                    stacklevel=2,
                )


def _is_from_the_real_package(name: str) -> bool:
    """An installed `keras_applications` wins. `tf_keras` does if it came first, or is asked for."""
    package = name.partition(".")[0]
    if package not in paths.ROOTS or package == "keras":
        return False
    if imported := sys.modules.get(package):
        return not isinstance(imported, View)
    if package == "tf_keras":
        return os.environ.get(KEEP_TF_KERAS, "0") not in ("", "0")
    return PathFinder.find_spec(package) is not None

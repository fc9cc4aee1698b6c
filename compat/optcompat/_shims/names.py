"""The rows about modules and names: an alias, a helper, or a stand-in that raises when used."""

import contextlib
import sys
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

from optcatalog.api import paths
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.api.releases import interface, sources
from optcatalog.api.rows import Moved, NotCovered, Replaced
from optcatalog.eras import TF215, Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import MissingAttributeError
from optcompat._hooks.patches import Patches
from optcompat._shims import addons, old_modules, optimizers
from optcompat._shims.finder import Finder
from optcompat._shims.modules import find, keras_roots, load, submodules
from optcompat._shims.old_modules import ABSENT, StandIn, View, from_old_source

# What names such as `K.tf` stand for. They are no old modules, and need no view.
_LIBRARIES = ("math", "numpy", "tensorflow", "warnings")


def install(patches: Patches, era: Era) -> None:
    optimizers.install(patches, era)
    for root in keras_roots():
        if not hasattr(root, "saving"):  # tf.keras had it from 2.12 to 2.15.
            patches.set(root, saving=load("keras.saving"))
    names = _Names(patches, era)
    patches.set(old_modules, views=names.views)
    names.apply_rows()
    Finder(patches, names.stand_ins | names.views).install()
    if ON_TENSORFLOW:
        addons.install(patches)


class _Names:
    """Sets each row's name in its module, under every root."""

    def __init__(self, patches: Patches, era: Era) -> None:
        self.patches, self.era = patches, era
        self.rows = {
            old: row
            for old, row in paths.names(era).items()
            if ON_TENSORFLOW or not _needs_tensorflow(row)
        }
        self.parents = {old.rpartition(".")[0] for old in self.rows}
        self.stand_ins = {
            old: StandIn.of(row, old)
            for old, row in self.rows.items()
            if isinstance(row, NotCovered)
        }
        self.views: dict[str, View] = {}
        self.real: dict[str, list[ModuleType]] = {}

    def apply_rows(self) -> None:
        late = {old for old, row in self.rows.items() if _is_looked_up_late(row)}
        values = {}
        for old in self.rows:
            # An older release of Keras 3 or NumPy may lack a row's target.
            with contextlib.suppress(ModuleNotFoundError):
                if old not in late:
                    values[old] = self._as_old_module(old, self._value(old))
        for old, value in values.items():
            self._set(old, value)
        for old, view in self.views.items():
            if isinstance(row := self.rows.get(old), Moved) and row.new in self.views:
                view._sources = (self.views[row.new],)
        for parent in {old.rpartition(".")[0] for old in late}:
            if module := find(parent):
                self.patches.set(module, __getattr__=partial(self._look_up, parent))
        for path, modules in self.real.items():
            for module in modules if path.startswith("keras") else ():
                self.patches.set(module, __getattr__=partial(self._missing, path, module, ()))
        # Up to Keras 2.12 the source files lay in `keras` itself, and from then on in `keras.src`.
        for root, release in (("keras", self.era.name), ("keras.src", TF215.name)):
            releases = () if root == "keras" and release == TF215.name else (release,)
            for path in sources.modules(release):
                if type(module := sys.modules.get(path.replace("keras", root, 1))) is ModuleType:
                    missing = partial(self._missing, path, module, releases)
                    self.patches.set(module, __getattr__=missing)

    def _value(self, old: str) -> Any:
        end = paths.follow(old, self.era)
        if isinstance(end.row, NotCovered):
            return StandIn.of(end.row, old)
        if isinstance(end.row, Replaced):
            helper = end.row.helper
            if helper.startswith("optmigrate."):  # Not imported unless it is called.
                return lambda *args, **kwargs: load(helper)(*args, **kwargs)
            if helper.startswith("tensorflow.") and not ON_TENSORFLOW:
                return load(end.row.plain or helper)
            return load(helper + end.rest)
        if end.path in self.parents and not find(end.path):
            return View(end.path)  # It holds nothing but other rows' names.
        return load(end.path)

    def _as_old_module(self, old: str, value: Any) -> Any:
        if not isinstance(value, ModuleType) or value.__name__ in _LIBRARIES:
            return value
        if value.__name__ == f"keras._tf_keras.{old}":  # Only plain `keras` lacks it.
            self.patches.set_item(sys.modules, old, value)
            return value
        return self.views.setdefault(old, View(old, value))

    def _set(self, path: str, value: Any) -> None:
        parent, _, name = path.rpartition(".")
        for module in self._modules(parent):
            self.patches.set(module, **{name: value})

    def _modules(self, path: str) -> Sequence[ModuleType]:
        """Each module at this path. One is made if there is none."""
        if path not in self.views and path not in self.real:
            package, _, rest = path.removeprefix("tensorflow.").partition(".")
            found = submodules(rest) if package == "keras" else [find(path)]
            self.real[path] = [module for module in found if isinstance(module, ModuleType)]
            if not self.real[path]:
                self.views[path] = View(path)
                if path not in self.rows:  # `keras.optimizers.adam` is a class too.
                    self._set(path, self.views[path])
        return [self.views[path]] if path in self.views else self.real[path]

    def _look_up(self, module: str, name: str) -> Any:
        row = self.rows.get(f"{module}.{name}")
        if isinstance(row, NotCovered):
            raise MissingAttributeError(row.message())
        if row is None:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        return self._value(row.old)

    def _missing(self, path: str, module: ModuleType, releases: Sequence[str], name: str) -> Any:
        """A name that one of Keras 3's modules lacks, and that these releases may have had."""
        if name == "__all__" and path in self.real and ".src" not in module.__name__:
            return self._exports(path, module)
        if (found := from_old_source(path, name, releases)) is ABSENT:
            raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
        return found

    def _exports(self, path: str, module: ModuleType) -> list[str]:
        """`import *` brings only the era's submodules: another could hide a program's import."""
        had = {*interface(self.era.name).modules, "keras.applications"}
        return [
            name
            for name, value in vars(module).items()
            if not name.startswith("_")
            and (
                not isinstance(value, ModuleType)
                or name in LEAKED_BY_STAR_IMPORT
                or f"{path}.{name}" in had
            )
        ]


def _needs_tensorflow(row: paths.NameRow) -> bool:
    new = row.new if isinstance(row, Moved) else ""
    return any(p.startswith("tensorflow") and ".keras." not in p for p in (row.old, new))


def _is_looked_up_late(row: paths.NameRow) -> bool:
    """TensorFlow 1's names: a behaviour may yet replace them, and programs test for them."""
    if isinstance(row, NotCovered):
        return row.old.startswith("tensorflow.") and ".compat." not in row.old
    in_compat_v1 = row.old.replace(".", ".compat.v1.", 1)
    return isinstance(row, Moved) and row.new == in_compat_v1 and row.old not in paths.ROOTS

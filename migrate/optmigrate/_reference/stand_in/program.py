"""tf-keras as the Keras of a whole process, under every import path that an old release had."""

import importlib
import os
import pkgutil
import runpy
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

import optcatalog
from optcatalog.api.paths import ROOTS, names
from optcatalog.api.rows import Moved, Replaced
from optcatalog.eras import Era

from . import paths
from .corrections import imitating

_UNTIL_THE_PROCESS_ENDS = ExitStack()


def install(era: Era) -> None:
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    sys.meta_path.insert(0, _Finder(era))
    for path in ("keras", "tensorflow.keras", paths.FROZEN_COPY):
        vars(importlib.import_module(path))["__version__"] = tf_keras.__version__
    for path, root in ROOTS.items():
        holder, _, name = path.rpartition(".")
        if holder == "tensorflow" and root.stands_for != "keras":  # Such as `tf.losses`.
            setattr(tf, name, paths.find_module(path, era))
    _bring_back_numpy_names(era)
    _UNTIL_THE_PROCESS_ENDS.enter_context(imitating(era))


class _Finder(MetaPathFinder, Loader):
    """Imports tf-keras's modules under their old paths, and gives them their old members."""

    def __init__(self, era: Era) -> None:
        self._era = era
        self._old_paths: dict[int, list[str]] = defaultdict(list)
        self._frozen_modules = _taken_out(paths.FROZEN_COPY)
        for root in filter(paths.root_of, ROOTS):
            _taken_out(root)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if paths.root_of(name) is None:
            return None
        if module := paths.find_module(name, self._era):
            self._old_paths[id(module)].append(name)
            vars(module)["__getattr__"] = partial(self._member, self._old_paths[id(module)])
        elif paths.leads_to_a_root(name):  # Such as `keras.api._v2`.
            return ModuleSpec(name, None, is_package=True)
        elif name.startswith(paths.FROZEN_COPY):
            with self._frozen_copy_in_place():
                module = importlib.import_module(name)
        else:
            raise ModuleNotFoundError(f"No module named {name!r} in tf-keras", name=name)
        return ModuleSpec(name, self, loader_state=module)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = module.__spec__.loader_state

    def _member(self, old_paths: Sequence[str], name: str) -> object:
        """For example, `keras.losses` once held `LossFunctionWrapper`, which is not exported."""
        full = [] if name.startswith("__") else [f"{path}.{name}" for path in old_paths]
        for path in full:
            with suppress(AttributeError):
                return paths.find(path, self._era)
        for path in full:
            if path.startswith(paths.FROZEN_COPY):
                with self._frozen_copy_in_place(), suppress(AttributeError):
                    return pkgutil.resolve_name(path)
        raise AttributeError(f"module {old_paths[0]!r} has no attribute {name!r}")

    @contextmanager
    def _frozen_copy_in_place(self) -> Iterator[None]:
        """For what only TensorFlow's own copy has. Its modules must import each other."""
        ours, parent = _taken_out(paths.FROZEN_COPY), sys.modules["tensorflow.python"]
        sys.modules.update(self._frozen_modules)
        sys.meta_path.remove(self)
        try:
            vars(parent)["keras"] = importlib.import_module(paths.FROZEN_COPY)
            yield
        finally:
            sys.meta_path.insert(0, self)
            self._frozen_modules = _taken_out(paths.FROZEN_COPY)
            sys.modules.update(ours)
            vars(parent)["keras"] = ours.get(paths.FROZEN_COPY)


def _taken_out(package: str) -> dict[str, ModuleType]:
    """Remove a package and its modules from `sys.modules`."""
    inside = [name for name in sys.modules if f"{name}.".startswith(f"{package}.")]
    return {name: sys.modules.pop(name) for name in inside}


def _bring_back_numpy_names(era: Era) -> None:
    for path, row in names(era).items():
        package, _, name = path.partition(".")
        if package != "numpy" or name in vars(np):
            continue
        if isinstance(row, Moved):
            setattr(np, name, pkgutil.resolve_name(row.new))
        elif isinstance(row, Replaced):
            module, _, member = row.helper.rpartition(".")
            setattr(np, name, _members_of(module)[member])


@cache
def _members_of(module: str) -> dict[str, Any]:
    """Run the file of one of optcompat's modules alone. Importing it would start Keras 3."""
    file = Path(optcatalog.__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    return runpy.run_path(str(file))

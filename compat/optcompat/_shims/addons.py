"""Lets TensorFlow Addons' optimizers be imported on Keras 3.

Its `__init__` imports every part of the package, and most parts need Keras 2's internals. Here the
package loads each part on first use instead, so only a part that is used can fail.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import keras

from optcompat._shims.patches import Patches

_PACKAGE = "tensorflow_addons"
_DEFINED_IN = {"__version__": "version", "register_all": "register"}


class _PartsOnDemand(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        def part(name: str) -> Any:
            if name == "types":
                return importlib.import_module(f"{_PACKAGE}.utils.types")
            if name in _DEFINED_IN:
                return getattr(importlib.import_module(f"{_PACKAGE}.{_DEFINED_IN[name]}"), name)
            if PathFinder.find_spec(name, list(module.__path__)) is None:
                raise AttributeError(f"module '{_PACKAGE}' has no attribute '{name}'")
            try:
                return importlib.import_module(f"{_PACKAGE}.{name}")
            except (ImportError, AttributeError) as error:
                raise ImportError(
                    f"{_PACKAGE}.{name} does not work on Keras 3 ({error}). optcompat brings "
                    "back only the optimizers of TensorFlow Addons; replace this part."
                ) from error

        vars(module)["__getattr__"] = part


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _PACKAGE else None
        if spec is not None and spec.origin is not None:
            spec.loader = _PartsOnDemand(name, spec.origin)
        return spec


def install(patches: Patches) -> None:
    import tensorflow as tf

    patches.prepend(sys.meta_path, _Finder())
    # The three internals of Keras 2 that the optimizers and their type hints reach for.
    patches.module("keras.src.engine.keras_tensor", {"KerasTensor": keras.KerasTensor})
    patches.set(
        importlib.import_module("keras.src.backend"),
        _current_graph=lambda operations: tf.compat.v1.get_default_graph(),
    )
    patches.set(
        importlib.import_module("keras.src.utils.tf_utils"),
        is_symbolic_tensor=tf.is_symbolic_tensor,
    )

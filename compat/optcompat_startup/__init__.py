"""Gives a child process its parent's shims, at the moment when it has imported Keras.

Python runs `watch` at start-up, through `optcompat_startup.pth`, if the parent has set `VARIABLE`.
This imports nothing that Python has not loaded by then, so a child without Keras pays nothing.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType

VARIABLE = "OPTCOMPAT_INHERITED"
"""What the parent has switched on. A child for which it is empty runs on plain Keras 3."""
IGNORES_LEGACY_KERAS = "ignore-legacy-keras"
"""The first word of the variable, if `TF_USE_LEGACY_KERAS` is to have no effect."""

# The shims need these whole, so they start only once the outermost such import has ended.
_AROUND_KERAS = ("keras", "tensorflow", "optcompat", "optmigrate")
# The shims make or mend these, and so must come first.
_AFTER_KERAS = (
    "keras_applications",
    "keras_preprocessing",
    "tensorflow_addons",
    "tensorflow_core",
    "tf_keras",
)


class _Watcher:
    busy = False

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if self.busy or name.partition(".")[0] not in (*_AROUND_KERAS, *_AFTER_KERAS):
            return None
        if os.environ.get(VARIABLE, "").startswith(IGNORES_LEGACY_KERAS):
            os.environ.pop("TF_USE_LEGACY_KERAS", None)
        if not os.environ.get(VARIABLE) or os.environ.get("TF_USE_LEGACY_KERAS"):
            return None
        from importlib import import_module, util

        if name in _AFTER_KERAS:
            import_module("keras")
        self.busy = True
        try:
            spec = util.find_spec(name)
        finally:
            self.busy = False
        if spec and spec.loader and name not in _AFTER_KERAS:
            execute = spec.loader.exec_module
            vars(spec.loader)["exec_module"] = lambda module: self._load(execute, module)
        return spec

    def _load(self, execute: "Callable[[ModuleType], None]", module: "ModuleType") -> None:
        self.busy = True
        try:
            execute(module)
        finally:
            self.busy = False
        if "keras" in sys.modules and self in sys.meta_path:
            sys.meta_path.remove(self)
            from optcompat._shims import inherit

            inherit()


def watch() -> None:
    if not any(isinstance(finder, _Watcher) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Watcher())

"""What Keras 3 removed and old programs call. The shims and rewritten code both use these."""

import importlib
from types import ModuleType

__all__ = ["backend", "layers", "metrics", "models", "numpy", "optimizers", "scikit_learn", "utils"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")

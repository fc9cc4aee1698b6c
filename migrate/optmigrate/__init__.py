"""Move Keras 2 checkpoints and training scripts to Keras 3 without changing the maths.

Each call is imported on first use, so importing this package starts neither Keras nor TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from optmigrate._errors import (
    DestinationError,
    MigrationWarning,
    MismatchError,
    MissingSourceError,
    ModelError,
    OptmigrateError,
    SourceError,
    UnsafeSourceError,
    UsageError,
)

if TYPE_CHECKING:
    from optmigrate._checkpoints.checkpoint import Checkpoint
    from optmigrate._checkpoints.converting import convert
    from optmigrate._checkpoints.inspecting import inspect
    from optmigrate._checkpoints.loading import load_model
    from optmigrate._checkpoints.restoring import restore
    from optmigrate._verify import verify

__all__ = [
    "Checkpoint",
    "DestinationError",
    "MigrationWarning",
    "MismatchError",
    "MissingSourceError",
    "ModelError",
    "OptmigrateError",
    "SourceError",
    "UnsafeSourceError",
    "UsageError",
    "convert",
    "inspect",
    "load_model",
    "restore",
    "verify",
]

_MODULES = {
    "Checkpoint": "_checkpoints.checkpoint",
    "convert": "_checkpoints.converting",
    "inspect": "_checkpoints.inspecting",
    "load_model": "_checkpoints.loading",
    "restore": "_checkpoints.restoring",
    "verify": "_verify",
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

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
    from optmigrate._api.checkpoint import Checkpoint
    from optmigrate._api.convert import convert
    from optmigrate._api.inspect import inspect
    from optmigrate._api.load_model import load_model
    from optmigrate._api.model_from_json import model_from_config, model_from_json
    from optmigrate._api.restore import restore
    from optmigrate._api.saving import ModelCheckpoint, save_model, save_weights
    from optmigrate._run.install import install
    from optmigrate._verify import verify

__all__ = [
    "Checkpoint",
    "DestinationError",
    "MigrationWarning",
    "MismatchError",
    "MissingSourceError",
    "ModelCheckpoint",
    "ModelError",
    "OptmigrateError",
    "SourceError",
    "UnsafeSourceError",
    "UsageError",
    "convert",
    "inspect",
    "install",
    "load_model",
    "model_from_config",
    "model_from_json",
    "restore",
    "save_model",
    "save_weights",
    "verify",
]

_MODULES = {
    "Checkpoint": "_api.checkpoint",
    "ModelCheckpoint": "_api.saving",
    "convert": "_api.convert",
    "inspect": "_api.inspect",
    "install": "_run.install",
    "load_model": "_api.load_model",
    "model_from_config": "_api.model_from_json",
    "model_from_json": "_api.model_from_json",
    "restore": "_api.restore",
    "save_model": "_api.saving",
    "save_weights": "_api.saving",
    "verify": "_verify",
}

if not TYPE_CHECKING:  # A type checker that saw `__getattr__` would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext optmigrate`: `install`, for the era that the notebook's folder shows."""
    from optmigrate._cli.notebook import install_for_folder

    install_for_folder()


def __dir__() -> list[str]:
    return __all__

"""Makes tf-keras stand in for an old release of tf.keras."""

from __future__ import annotations

import importlib
import os
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..portable.patching import wrap

_ROOTS = ("keras", "tensorflow.keras", "tensorflow.python.keras")
# Where a module of Keras 2 is in tf-keras: the public ones, then what 2.13 moved to `src`.
_HOMES = ("tf_keras.api._v2.keras", "tf_keras.src", "tf_keras")
# Gone from NumPy since the old releases.
_NUMPY_NAMES = {
    "Inf": np.inf,
    "Infinity": np.inf,
    "infty": np.inf,
    "NINF": -np.inf,
    "NaN": np.nan,
    "float": float,
    "float_": np.float64,
    "int": int,
    "object": object,
    "str": str,
    "product": np.prod,
}


class _KerasAlias:
    """Imports `keras.x` and `tensorflow.keras.x` from tf-keras."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        root = _root_of(name)
        if root is None:
            return None
        for home in _HOMES:
            try:
                module = importlib.import_module(home + name[len(root) :])
            except ModuleNotFoundError:
                continue
            if home == _HOMES[0]:
                module.__getattr__ = partial(_private_module, name[len(root) :])  # type: ignore[method-assign]
            return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]
        raise ModuleNotFoundError(f"No module named {name!r} in tf-keras", name=name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = module.__spec__.loader_state


def _private_module(package: str, name: str) -> Any:
    """Up to 2.12, `keras.utils` also held its modules, such as `np_utils`."""
    try:
        return importlib.import_module(f"tf_keras.src{package}.{name}")
    except ModuleNotFoundError:
        raise AttributeError(f"module 'keras{package}' has no attribute {name!r}") from None


def _root_of(name: str) -> str | None:
    return next((root for root in _ROOTS if (name + ".").startswith(root + ".")), None)


def install(release: str) -> None:
    import tensorflow as tf
    import tf_keras

    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    for name in [name for name in sys.modules if _root_of(name)]:
        del sys.modules[name]
    sys.meta_path.insert(0, _KerasAlias())
    keras: Any = importlib.import_module("keras")
    keras.__version__ = tf_keras.__version__
    importlib.import_module("tensorflow.keras")
    for name in ("initializers", "losses", "metrics", "optimizers"):
        setattr(tf, name, getattr(keras, name))
    for name, value in _NUMPY_NAMES.items():
        vars(np).setdefault(name, value)
    wrap(keras.callbacks.EarlyStopping, "on_train_end", _restore_only_if_stopped)
    if release == "2.10":
        _use_legacy_optimizers(keras)
        _count_masked_steps()


def _restore_only_if_stopped(real: Any, callback: Any, *args: Any, **kwargs: Any) -> None:
    """Only since 2.16 does EarlyStopping restore the best weights when it has stopped nothing."""
    if callback.stopped_epoch:
        real(callback, *args, **kwargs)


def _count_masked_steps() -> None:
    """Up to 2.10, a loss was the mean over all steps, whatever mask the predictions had."""
    losses: Any = importlib.import_module("tf_keras.src.losses")
    real = losses.losses_utils

    def apply_valid_mask(values: Any, weights: Any, mask: Any, reduction: Any) -> Any:
        return real.apply_valid_mask(values, weights, real.get_mask(values), reduction)

    losses.losses_utils = SimpleNamespace(**dict(vars(real), apply_valid_mask=apply_valid_mask))


def _use_legacy_optimizers(keras: Any) -> None:
    for name, value in vars(keras.optimizers.legacy).items():
        if isinstance(value, type):
            setattr(keras.optimizers, name, value)

    def deserialize(real: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        # `compile("adam")` ends up here too.
        return real(config, *args[:1], **dict(kwargs, use_legacy_optimizer=True))

    for module in (keras.optimizers, importlib.import_module("tf_keras.src.optimizers")):
        wrap(module, "deserialize", deserialize)

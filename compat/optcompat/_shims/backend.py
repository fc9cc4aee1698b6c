"""`keras.backend` as legacy code uses it on hyperparameters and in update hooks."""

import sys
from collections.abc import Iterable
from typing import Any

from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._shims.import_paths import submodules
from optcompat._shims.patches import Patches


def get_value(x: Any) -> Any:
    return engine.to_numpy(x)[()] if engine.is_variable(x) or engine.is_tensor(x) else x


def set_value(x: Any, value: Any) -> None:
    if not engine.is_variable(x):
        raise TypeError(
            f"`set_value` needs a variable, not {x!r}. A schedule or a callable cannot be set; "
            "give the optimizer a number instead."
        )
    engine.assign(x, value)


def batch_get_value(tensors: Iterable[Any]) -> list[Any]:
    return [get_value(x) for x in tensors]


def batch_set_value(tuples: Iterable[tuple[Any, Any]]) -> None:
    for x, value in tuples:
        set_value(x, value)


def install(patches: Patches) -> None:
    ours = (get_value, set_value, batch_get_value, batch_set_value)
    modules = submodules("backend")
    # Keras 3 keeps the old functions for `tf.keras.backend` only.
    kept = dict(vars(sys.modules["tensorflow.keras.backend"])) if ON_TENSORFLOW else {}
    for module in modules:
        patches.set(
            module, **{k: v for k, v in kept.items() if k not in vars(module) and k[0] != "_"}
        )
        patches.set(module, eval=get_value, **{function.__name__: function for function in ours})

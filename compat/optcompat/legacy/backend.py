"""`keras.backend` as legacy code uses it on hyperparameters and in update hooks."""

from collections.abc import Iterable
from typing import Any

from optcompat._backend import engine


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


eval = get_value

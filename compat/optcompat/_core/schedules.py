"""Lets Keras 3's callbacks log a scheduled rate.

They make a number of `optimizer.learning_rate`, where legacy code expects the schedule itself. So a
schedule that one of our optimizers uses has an `__array__`. That is a property of the base class,
since a schedule's own attributes may be its config, or frozen.
"""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.optimizers.schedules import LearningRateSchedule as Schedule

from optcompat._backend import engine

_USERS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
read_as_number: weakref.WeakSet[Any] = weakref.WeakSet()
"""The optimizers whose schedule a callback has read in the current `fit()`."""


def note_user(schedule: Schedule, optimizer: Any) -> None:
    _USERS[id(schedule)] = optimizer


def _as_array(schedule: Schedule) -> Callable[..., np.ndarray]:
    optimizer = _USERS.get(id(schedule))
    if optimizer is None or optimizer._hyper["learning_rate"] is not schedule:
        raise AttributeError("__array__")

    def current_rate(*args: Any, **kwargs: Any) -> np.ndarray:
        read_as_number.add(optimizer)
        return np.array(engine.to_numpy(optimizer._step_rate("float32")))

    return current_rate


Schedule.__array__ = property(_as_array)

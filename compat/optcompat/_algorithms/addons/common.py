import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import keras

from optcompat import _registry
from optcompat._algorithms.base import Algorithm
from optcompat._backend import engine, math
from optcompat._core.schedules import Schedule
from optcompat._names import as_in_keras2
from optcompat._rule import Tensor, Variable

register = partial(_registry.register, prefix="addons.")


def name_matches(variable: Variable, patterns: Sequence[str] | None) -> bool:
    """Whether a pattern is found in the variable's Keras 2 name, such as `head/kernel:0`."""
    name = f"{as_in_keras2(engine.name_of(variable))}:0"
    return any(re.search(pattern, name) for pattern in patterns or ())


def step_decay(optimizer: Algorithm, dtype: Any) -> Tensor:
    """This step's `weight_decay`. Unlike the rate's schedule, its schedule gets an integer."""
    decay = optimizer._get_hyper("weight_decay", dtype)
    return math.cast(decay(optimizer.iterations), dtype) if isinstance(decay, Schedule) else decay


def schedule_from_config(value: Any, custom_objects: Any = None) -> Any:
    """A schedule from its config; anything else as it is."""
    is_config = isinstance(value, dict)
    return keras.optimizers.schedules.deserialize(value, custom_objects) if is_config else value

"""Learning rates as tf-keras takes them."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from optmigrate._reference.errors import Unavailable


class _Schedule(tf_keras.optimizers.schedules.LearningRateSchedule):
    """A Keras 3 schedule, for tf-keras."""

    def __init__(self, schedule: Callable[[Any], Any]) -> None:
        self.schedule = schedule

    def __call__(self, step: Any) -> Any:
        if keras.backend.backend() == "tensorflow":
            return tf.cast(self.schedule(step), "float32")
        return tf.constant(float(self.schedule(np.asarray(step))))

    def get_config(self) -> dict[str, Any]:
        return {}


def rate_for_tf_keras(rate: Any, custom_objects: Mapping[str, Any]) -> Any:
    """A number, or a schedule of tf-keras. Raises `Unavailable` for one that is not at hand."""
    if isinstance(rate, dict):
        name = str(rate["class_name"]).rpartition(">")[2]
        cls = custom_objects.get(name) or getattr(tf_keras.optimizers.schedules, name, None)
        if cls is None or not hasattr(cls, "from_config"):
            raise Unavailable(f"the schedule `{name}` was not given with --custom-objects")
        rate = cls.from_config(dict(rate["config"]))
    is_own = isinstance(rate, tf_keras.optimizers.schedules.LearningRateSchedule)
    return _Schedule(rate) if callable(rate) and not is_own else rate

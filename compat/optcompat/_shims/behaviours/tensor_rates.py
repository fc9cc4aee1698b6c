"""A LearningRateScheduler's function may return a tensor, as `rate * tf.exp(-0.1)` does."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.callbacks.LearningRateScheduler, "on_epoch_begin")
    def on_epoch_begin(stock: Stock, scheduler: Any, epoch: int, logs: Any = None) -> None:
        schedule = scheduler.schedule

        def as_float(*args: Any) -> Any:
            rate = schedule(*args)
            return float(keras.ops.convert_to_numpy(rate)) if keras.ops.is_tensor(rate) else rate

        scheduler.schedule = as_float
        try:
            stock(scheduler, epoch, logs)
        finally:
            scheduler.schedule = schedule

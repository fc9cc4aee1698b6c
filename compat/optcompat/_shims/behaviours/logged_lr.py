"""Keras 2's callbacks logged the rate as `lr`, which scripts read from the history."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    for callback in (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau):
        patches.wrap(callback, "on_epoch_end")(_also_log_lr)


def _also_log_lr(
    stock: Stock, callback: Any, epoch: int, logs: dict[str, Any] | None = None
) -> None:
    stock(callback, epoch, logs)
    if logs and "learning_rate" in logs:
        logs["lr"] = logs["learning_rate"]

"""EarlyStopping, ModelCheckpoint and ReduceLROnPlateau decide as they did in Keras 2."""

import functools
import inspect
import math
import warnings
from typing import Any

import numpy as np
from keras.callbacks import EarlyStopping, ModelCheckpoint, ReduceLROnPlateau

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import print_msg


def install(patches: Patches, era: Era) -> None:
    for cls in (EarlyStopping, ModelCheckpoint, ReduceLROnPlateau):
        patches.wrap(cls, "__init__")(_initializer(cls, era))
    for cls in (EarlyStopping, ReduceLROnPlateau):
        patches.wrap(cls, "on_train_begin")(functools.partial(_forget_the_best, era))
    _install_early_stopping(patches, era)
    _install_checkpoint(patches)


def _is_better_when_higher(cls: type, monitor: str, era: Era) -> bool:
    """What `mode="auto"` made of the name. Keras 3 asks the metric, or refuses."""
    if cls is EarlyStopping and not era.has(Trait.STOPPING_RISES_BY_ACC):
        return monitor.endswith(("acc", "accuracy", "auc"))
    return "acc" in monitor or (cls is ModelCheckpoint and monitor.startswith("fmeasure"))


def _initializer(cls: type, era: Era) -> Any:
    names = list(inspect.signature(cls).parameters)

    def __init__(stock: Stock, callback: Any, /, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(names, args, strict=False), **kwargs)
        if cls is ModelCheckpoint:
            callback.period = given.pop("period", 1)
            callback.epochs_since_last_save = 0
            callback.load_weights_on_restart = given.pop("load_weights_on_restart", False)
        if given.get("mode") not in ("min", "max"):
            rises = _is_better_when_higher(cls, given.get("monitor", "val_loss"), era)
            given["mode"] = "max" if rises else "min"
        stock(callback, **given)
        callback.mode = given["mode"]
        if getattr(callback, "best", None) is None:  # Keras 3 would take even NaN as a best.
            callback.best = _worst(callback)
        if cls is not ReduceLROnPlateau:  # Subclasses use it before Keras 3 would have set it.
            callback.monitor_op = np.greater if callback.mode == "max" else np.less
        if cls is EarlyStopping:
            least = given.get("min_delta", 0)
            least = least if era.has(Trait.SIGNED_MIN_DELTA) else abs(least)
            callback.min_delta = least if callback.mode == "max" else -least

    return __init__


def _worst(callback: Any) -> float:
    return -math.inf if callback.mode == "max" else math.inf


def _forget_the_best(era: Era, stock: Stock, callback: Any, logs: Any = None) -> None:
    stock(callback, logs)
    start = getattr(callback, "baseline", None) if era.has(Trait.STOPPING_FROM_BASELINE) else None
    callback.best = _worst(callback) if start is None else start


def _install_early_stopping(patches: Patches, era: Era) -> None:
    def on_epoch_end(stopping: Any, epoch: int, logs: Any = None) -> None:
        current = stopping.get_monitor_value(logs)
        if current is None or epoch < stopping.start_from_epoch:
            return
        improved, beats_baseline = (
            reference is None or stopping.monitor_op(current - stopping.min_delta, reference)
            for reference in (stopping.best, stopping.baseline)
        )
        if improved:
            stopping.best, stopping.best_epoch = current, epoch
        if stopping.restore_best_weights and (improved or stopping.best_weights is None):
            stopping.best_weights = stopping.model.get_weights()
        stopping.wait = 0 if improved and beats_baseline else stopping.wait + 1
        # In TensorFlow 2.10, a patience of 0 stopped after the second epoch, whatever its value.
        may_stop = (era.has(Trait.STOPPING_AFTER_ONE_EPOCH) or epoch > 0) and (
            era.has(Trait.STOPPING_DESPITE_PROGRESS) or not improved
        )
        if may_stop and stopping.wait >= stopping.patience:
            stopping.stopped_epoch = epoch
            stopping.model.stop_training = True
            if stopping.restore_best_weights:
                if stopping.verbose:
                    print_msg(f"Going back to the weights of epoch {stopping.best_epoch + 1}.")
                stopping.model.set_weights(stopping.best_weights)

    def on_train_end(stopping: Any, logs: Any = None) -> None:
        """Keras 3 restores the best weights here, even if it never stopped."""
        if stopping.stopped_epoch and stopping.verbose:
            print_msg(f"Epoch {stopping.stopped_epoch + 1}: early stopping")

    patches.replace(EarlyStopping, on_epoch_end=on_epoch_end, on_train_end=on_train_end)


def _install_checkpoint(patches: Patches) -> None:
    def on_train_begin(checkpoint: Any, logs: Any = None) -> None:
        if checkpoint.load_weights_on_restart:
            path = checkpoint._get_most_recently_modified_file_matching_pattern(checkpoint.filepath)
            if path is not None:
                checkpoint.model.load_weights(path)

    patches.replace(ModelCheckpoint, on_train_begin=on_train_begin)
    # For one that was made before this was switched on.
    patches.set(ModelCheckpoint, period=1, epochs_since_last_save=0, load_weights_on_restart=False)

    @patches.wrap(ModelCheckpoint, "on_epoch_end")
    def every_period(stock: Stock, checkpoint: Any, epoch: int, logs: Any = None) -> None:
        checkpoint.epochs_since_last_save += 1
        if checkpoint.epochs_since_last_save >= checkpoint.period:
            checkpoint.epochs_since_last_save = 0
            stock(checkpoint, epoch, logs)

    @patches.wrap(ModelCheckpoint, "_save_model")
    def save(stock: Stock, checkpoint: Any, epoch: int, batch: int | None, logs: Any) -> None:
        if checkpoint.save_best_only and (logs or {}).get(checkpoint.monitor) is None:
            # Keras 3 would write over the best model.
            warnings.warn(f"Nothing is saved: the logs lack {checkpoint.monitor}.", stacklevel=2)
        else:
            stock(checkpoint, epoch, batch, logs)

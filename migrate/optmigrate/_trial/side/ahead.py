"""The learning rates of the training that is skipped."""

from __future__ import annotations

import copy
import time
from contextlib import suppress
from typing import Any

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import is_library
from .weights import native

_MOST_POINTS = 4000
_MOST_SECONDS = 1.0
_NAMES_OF_THE_RATE = {"lr", "learning_rate"}
_BATCH_BEGINS, _BATCH_ENDS = (
    (f"on_train_batch_{moment}", f"on_batch_{moment}") for moment in ("begin", "end")
)


def rate_of(optimizer: Any) -> Any:
    """The learning rate of the coming step, with schedule and decay; NaN if it cannot be read."""
    try:
        if hasattr(optimizer, "_decayed_lr"):
            with tf.init_scope():  # It makes these variables when they are first read.
                _ = optimizer.iterations, optimizer._create_hypers()
            return tf.reshape(tf.identity(optimizer._decayed_lr(tf.float32)), ())
        if hasattr(optimizer, "_get_current_learning_rate"):
            rate = optimizer.learning_rate
        else:  # Keras 2.11's `learning_rate` is that of the step before; tf.train has none.
            rate = optimizer._lr if hasattr(optimizer, "_lr") else optimizer._learning_rate
        if hasattr(rate, "get_config"):
            rate = rate(optimizer.iterations)
        rate = tf.convert_to_tensor(native(rate() if callable(rate) else rate))
        return tf.reshape(tf.cast(rate, tf.float32), ())
    except Exception:  # Anyone's optimizer may keep its rate anywhere. The update is still checked.
        return tf.constant(np.nan)


def scheduled_rates(optimizer: Any, updates: int) -> dict[str, list[Any]]:
    """The rates that its schedule or decay gives over so many more updates, at even distances."""
    # Keras 3's `iterations` is computed from the variable, to allow for accumulated gradients.
    counter = getattr(optimizer, "_iterations", None)
    if not (isinstance(native(counter), tf.Variable) and tf.executing_eagerly() and updates > 0):
        return {"updates": [], "rates": []}
    counter = native(counter)
    now = int(counter.numpy())
    counts = np.arange(now, now + updates, -(-updates // _MOST_POINTS))

    def rate_at(count: Any) -> Any:
        counter.assign(tf.cast(count, counter.dtype))
        return rate_of(optimizer)

    probes = [float(rate_at(count)) for count in counts[:: max(len(counts) // 8, 1)]]
    if len({*probes, float(rate_at(counts[-1]))}) == 1:
        rates = probes[:1] * len(counts)
    else:
        each = tf.function(lambda: tf.map_fn(rate_at, tf.constant(counts), tf.float32, 1))
        rates = each().numpy().tolist()
    counter.assign(now)
    return {"updates": (counts + 1).tolist(), "rates": rates}


def rates_by_epoch(
    backend: Any, model: Any, callbacks: list[Any], epochs: range, steps: int, logs: dict[str, Any]
) -> list[list[float]]:
    """Calls the hooks that name the rate, on copies of their callbacks, and trains nothing.

    Returns each epoch's number with the rate in its middle, for as many as there is time for.
    """
    copies = [copy.copy(callback) for callback in callbacks]
    epoch_begins, begins, ends, epoch_ends = (
        [hook for hook in (_rate_hook(callback, names) for callback in copies) if hook]
        for names in (["on_epoch_begin"], _BATCH_BEGINS, _BATCH_ENDS, ["on_epoch_end"])
    )
    held = (getattr(model.optimizer, name, None) for name in ("learning_rate", "lr"))
    variable = native(next((rate for rate in held if rate is not None), None))
    if not isinstance(variable, tf.Variable):
        return []

    def read() -> float:
        return float(variable.numpy() if tf.executing_eagerly() else backend.get_value(variable))

    def call(hooks: list[Any], number: int) -> None:
        for hook in hooks:
            hook(number, dict(logs))

    found, before, deadline = [], read(), time.monotonic() + _MOST_SECONDS
    batches = range(steps if begins or ends else 1)
    if not (epoch_begins or begins or ends or epoch_ends):
        return [[epoch + 1, before] for epoch in epochs[:_MOST_POINTS]]
    with suppress(Exception):  # The program's own hook may need what only real training gives.
        for epoch in epochs[:_MOST_POINTS]:
            call(epoch_begins, epoch)
            for batch in batches:
                if time.monotonic() > deadline:
                    raise TimeoutError
                call(begins, batch)
                if batch == len(batches) // 2:
                    found.append([epoch + 1, read()])
                call(ends, batch)
            call(epoch_ends, epoch)
    if tf.executing_eagerly():
        variable.assign(before)
    else:
        backend.set_value(variable, before)
    return found


def _rate_hook(callback: Any, names: Any) -> Any:
    """The first of these hooks that reads or sets the rate, unless it waits for a metric to."""
    is_scheduler = type(callback).__name__ == "LearningRateScheduler"
    for name in names:
        hook = getattr(callback, name, None)
        used = getattr(getattr(hook, "__code__", None), "co_names", ())
        is_own = not is_library(getattr(hook, "__module__", None))
        if (is_own and _NAMES_OF_THE_RATE & set(used)) or (is_scheduler and "epoch_begin" in name):
            return hook
    return None

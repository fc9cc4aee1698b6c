"""What a call of `fit` asks for, in words that are the same in every release."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from . import batches
from .calls import Call
from .progress import length_of

_DEFAULT_BATCH_SIZE = 32
_STOPS = "patience min_delta baseline restore_best_weights start_from_epoch"
_CALLBACKS = {
    "EarlyStopping": _STOPS,
    "ReduceLROnPlateau": "patience min_delta factor cooldown min_lr",
    "ModelCheckpoint": "save_best_only",
    "TerminateOnNaN": "",
}
"""Those that act only after more epochs than are run, and their settings."""


def count_samples(data: Any) -> int | None:
    """None unless it consists of arrays."""
    if isinstance(data, (list, tuple, dict)) and not batches.is_sequence(data):
        data = next(iter(data.values() if isinstance(data, dict) else data), None)
        return count_samples(data)
    shape = getattr(data, "shape", None)
    return int(shape[0]) if shape is not None and len(shape) else None


def of_fit(call: Call) -> dict[str, Any]:
    """A value is None where it is not known."""
    data, held_out = call.data, call["validation_data"]
    samples, size = count_samples(data), None
    steps = call["steps_per_epoch"] and math.ceil(call["steps_per_epoch"])
    validated = count_samples(held_out)
    if samples is not None:
        size = call["batch_size"] or (None if steps else _DEFAULT_BATCH_SIZE)
        if call["validation_split"] and held_out is None:
            trained = int(samples * (1.0 - call["validation_split"]))
            samples, validated = trained, samples - trained
        steps = steps or math.ceil(samples / (size or 1))
    elif steps is None and (batches.is_sequence(data) or isinstance(data, tf.data.Dataset)):
        steps = length_of(data)
    return {
        "the batch size": size,
        "the number of samples": samples,
        "the number of steps in an epoch": steps if steps and steps > 0 else None,
        "`epochs`": int(next((n for n in (call["epochs"], call["nb_epoch"]) if n is not None), 1)),
        "`initial_epoch`": int(call["initial_epoch"] or 0),
        "whether it validates": held_out is not None or bool(validated),
        "the number of samples to validate on": validated,
        "`validation_steps`": call["validation_steps"] and math.ceil(call["validation_steps"]),
        "`validation_freq`": str(call["validation_freq"] or 1),
    }


def of_callbacks(callbacks: list[Any], logs: dict[str, float]) -> dict[str, dict[str, Any]]:
    """Call it after an epoch with these logs: Keras 3 settles a monitor's direction only then."""
    found: dict[str, dict[str, Any]] = {}
    for callback in callbacks:
        kind = next((c.__name__ for c in type(callback).__mro__ if c.__name__ in _CALLBACKS), None)
        if kind is None or not getattr(callback, "save_best_only", True):
            continue
        settings = {name: _number(getattr(callback, name, 0)) for name in _CALLBACKS[kind].split()}
        if hasattr(callback, "monitor"):
            value = logs.get(callback.monitor)
            settings["monitor"] = {"name": callback.monitor, "value": value}
            if value is not None and callback.monitor_op:
                settings["maximizes"] = bool(callback.monitor_op(1e9, 0.0))
        name = "ModelCheckpoint with save_best_only" if kind == "ModelCheckpoint" else kind
        found[name + " again" * sum(known.startswith(name) for known in found)] = settings
    return found


def _number(value: Any) -> Any:
    """Keras gives `min_delta` the sign of the monitor's direction."""
    return "none" if value is None else value if isinstance(value, bool) else abs(float(value))

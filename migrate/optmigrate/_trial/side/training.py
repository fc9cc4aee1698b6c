"""Wraps `fit`, `evaluate` and the like: fixes the order of batches, records the logs, and ends a
`fit` early with all that the end of an epoch brings."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import find, is_library, wrap
from . import ahead, batches, settings, shuffling
from .calls import ARGUMENTS, Call, model_bases, place_in_program, result_is_used
from .progress import Level, length_of
from .recorder import Recorder

_BATCH_HOOKS = ("on_batch_end", "on_train_batch_end")
_NOT_RESULTS = ("lr", "learning_rate", "batch", "size")
_MOST_BATCHES = 200
"""To validate or evaluate on, unless the data is in arrays."""
_LONGEST_HISTORY = 10_000


class Training:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def install(self) -> None:
        """Call it again after shims may have been put around these methods."""
        for model in model_bases():
            for method in ARGUMENTS:
                wrap(model, method, self._around(method))

    def _around(self, method: str) -> Any:
        def around(real: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
            recorder = self._recorder
            if recorder.activity:
                return real(model, *args, **kwargs)
            call, label = Call(method, args, kwargs), method.replace("_generator", "")
            if label == "fit":
                return _Fit(recorder, model, call).run(real)
            if label == "evaluate":
                if _shorten(call, call.data, "steps"):
                    label = "the first batches of evaluate"
                for name in ("x", "generator"):
                    _steady(call, name, call["steps"])
            with recorder.doing(label):
                result = real(model, *call.args, **call.kwargs)
            recorder.after_call("traced")
            if result_is_used():
                _report(recorder, label, result)
            return result

        return around


class _Fit:
    def __init__(self, recorder: Recorder, model: Any, call: Call) -> None:
        self._recorder, self._model, self._call = recorder, model, call
        # Standalone Keras and tf.keras may both be there. A model needs its own package's classes.
        self._keras = next(keras for keras in find("keras") if isinstance(model, keras.Model))
        asked = settings.of_fit(call)
        self._epochs = range(asked["`initial_epoch`"], asked["`epochs`"])
        self._steps = asked["the number of steps in an epoch"]
        rounds = self._steps and self._steps * len(self._epochs)
        self._level = Level("fit", place_in_program(), rounds, asked)
        given = call["callbacks"] or []
        self._callbacks = list(given) if isinstance(given, (list, tuple)) else None
        self._source: batches.Buffered | None = None
        self._done = self._epochs_done = 0
        self._is_cut = self._validates_in_part = False
        self._logs: dict[str, Any] = {}

    def run(self, real: Any) -> Any:
        recorder, call = self._recorder, self._call
        recorder.progress.shuffling = shuffling.of_fit(call.data, call["shuffle"])
        self._prepare()
        with recorder.progress.within(self._level):
            with recorder.doing("fit"):
                history = real(self._model, *call.args, **call.kwargs)
            recorder.after_call("traced")
        recorder.snapshot("fit")
        stretch = self._level.stretch
        if stretch and stretch.made == self._done:  # In a loop of fits, the first stands for all.
            stretch.callbacks = settings.of_callbacks(self._callbacks or [], _numbers(self._logs))
            if self._is_cut:
                stretch.rates_by_epoch = self._rates_ahead()
        if self._is_cut:
            self._model.stop_training = False
            self._fill(history)
        if not recorder.progress.levels:
            recorder.close_stretch()
        return history

    def _prepare(self) -> None:
        call = self._call
        call["shuffle"] = False
        for name, in_turn in (("workers", 1), ("use_multiprocessing", False)):
            if call[name]:
                call[name] = in_turn
        self._validates_in_part = _shorten(call, call["validation_data"], "validation_steps")
        self._source = _steady(call, "x", None) or _steady(call, "generator", None)
        _steady(call, "validation_data", call["validation_steps"])
        if self._callbacks is not None:
            listener = self._keras.callbacks.LambdaCallback
            first = listener(on_epoch_end=self._validate)
            last = listener(on_batch_end=self._end_batch, on_epoch_end=self._end_epoch)
            call["callbacks"] = [first, *self._callbacks, last]

    def _end_batch(self, batch: int, logs: Any = None) -> None:
        if self._source:
            self._source.mark_one_used()
        self._recorder.after_call("traced")
        if any(map(_reads_batch_logs, self._callbacks or ())):
            _report(self._recorder, "batch", logs)
        self._done += 1
        if self._recorder.progress.leaves(self._level, self._done):
            self._is_cut = self._model.stop_training = True

    def _validate(self, epoch: int, logs: Any = None) -> None:
        """Standalone Keras does not validate after an epoch that was stopped."""
        call, model, held_out = self._call, self._model, self._call["validation_data"]
        is_due = self._level.settings["whether it validates"] and not call["validation_freq"]
        if not (self._is_cut and is_due) or "val_loss" in logs:
            return
        if batches.is_sequence(held_out) or batches.is_generator(held_out):
            values = model.evaluate_generator(held_out, call["validation_steps"])
        else:
            first = self._level.settings["the number of samples"]
            split = (call[name] for name in ("x", "y", "sample_weight"))
            parts = held_out or [_from(first, part) for part in split]
            given = dict(zip(("x", "y", "sample_weight"), parts))
            values = model.evaluate(batch_size=call["batch_size"], verbose=0, **given)
        logs.update(zip(("val_" + name for name in model.metrics_names), np.ravel(values)))

    def _end_epoch(self, epoch: int, logs: Any = None) -> None:
        self._epochs_done += 1
        self._logs = dict(logs or {})
        prefix = "first batches' val_" if self._validates_in_part else "val_"
        renamed = {name.replace("val_", prefix, 1): value for name, value in self._logs.items()}
        _report(self._recorder, "epoch", renamed)

    def _rates_ahead(self) -> list[list[float]]:
        with self._recorder.doing("looking ahead"):
            return ahead.rates_by_epoch(
                self._keras.backend,
                self._model,
                self._callbacks or [],
                self._epochs[self._epochs_done :],
                self._steps or 1,
                self._logs,
            )

    def _fill(self, history: Any) -> None:
        """The program may plot the history against the epochs that it asked for."""
        missing = self._epochs[self._epochs_done : _LONGEST_HISTORY]
        history.epoch += missing
        for values in history.history.values():
            values += values[-1:] * len(missing)


def _from(first: int, arrays: Any) -> Any:
    return tf.nest.map_structure(lambda a: None if a is None else a[first:], arrays)


def _shorten(call: Call, data: Any, steps: str) -> bool:
    if data is None or settings.count_samples(data) is not None:
        return False
    is_long = (call[steps] or length_of(data) or 0) > _MOST_BATCHES
    if is_long:
        call[steps] = _MOST_BATCHES
    return is_long


def _report(recorder: Recorder, label: str, result: Any) -> None:
    by_position = not isinstance(result, dict)
    if by_position:
        result = dict(enumerate(result if isinstance(result, (list, tuple)) else [result]))
    # The rate is compared at each step, and the others say where a batch lies.
    values = {name: v for name, v in _numbers(result).items() if name not in _NOT_RESULTS}
    recorder.report(label, values, by_position)


def _numbers(logs: dict[Any, Any]) -> dict[str, float]:
    arrays = {k: np.asarray(v) for k, v in logs.items() if not isinstance(v, (dict, list))}
    return {
        str(k): float(a.item()) for k, a in arrays.items() if a.size == 1 and a.dtype.kind in "fiu"
    }


def _steady(call: Call, name: str, cycle: Any) -> batches.Buffered | None:
    data = call[name]
    if batches.is_sequence(data):
        batches.steady(data)
    elif batches.is_generator(data):
        source = batches.Buffered.of(data)
        call[name] = source.read(math.ceil(cycle) if cycle else None)
        return source
    return None


def _reads_batch_logs(callback: Any) -> bool:
    """Whether the program's own code runs at the end of each batch."""
    hooks = [getattr(callback, name, None) for name in _BATCH_HOOKS]
    return any(hook and not is_library(getattr(hook, "__module__", None)) for hook in hooks)

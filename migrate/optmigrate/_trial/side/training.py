"""Wraps `fit`, `evaluate` and the like: fixes the order of batches, and records the logs."""

from __future__ import annotations

import dis
import math
import threading
from typing import Any

import numpy as np

from ..._reference.portable.patching import find, frames, is_library, wrap
from . import batches
from .recorder import Recorder

# The arguments in their order, as far as all releases agree on it and as far as we need them.
_ARGUMENTS = {
    "fit": "x y batch_size epochs verbose callbacks validation_split validation_data shuffle",
    "fit_generator": "generator steps_per_epoch epochs verbose callbacks validation_data "
    "validation_steps class_weight max_queue_size workers use_multiprocessing shuffle",
    "evaluate": "x y batch_size verbose sample_weight steps",
    "evaluate_generator": "generator steps",
    "train_on_batch": "",
    "test_on_batch": "",
}
_BATCH_HOOKS = ("on_batch_end", "on_train_batch_end")
_NOT_RESULTS = ("lr", "learning_rate", "batch", "size")


class _Call:
    """A call's arguments by name, which are passed on in the places where they were given."""

    def __init__(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._names = _ARGUMENTS[method].split()[: len(args)]
        self.args, self.kwargs = list(args), kwargs

    def __getitem__(self, name: str) -> Any:
        return self.args[self._names.index(name)] if name in self._names else self.kwargs.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._names:
            self.args[self._names.index(name)] = value
        else:
            self.kwargs[name] = value


class Training:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._thread = threading.local()

    def install(self) -> None:
        """Call it again after shims may have been put around these methods."""
        for model in find("keras.Model"):
            for method in _ARGUMENTS:
                wrap(model, method, self._around(method))

    def _around(self, method: str) -> Any:
        def around(real: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
            if getattr(self._thread, "inside", False):
                return real(model, *args, **kwargs)
            call = _Call(method, args, kwargs)
            if method.startswith("fit"):
                self._prepare_fit(model, call)
            elif method.startswith("evaluate"):
                for name in ("x", "generator"):
                    _steady(call, name, call["steps"])
            self._thread.inside = True
            try:
                result = real(model, *call.args, **call.kwargs)
            finally:
                self._thread.inside = False
            self._recorder.after_call("traced")
            if method.startswith("fit"):
                self._recorder.snapshot("fit")
            elif _result_is_used():
                self._report(method.replace("_generator", ""), result)
            return result

        return around

    def _prepare_fit(self, model: Any, call: _Call) -> None:
        call["shuffle"] = False
        for name, in_turn in (("workers", 1), ("use_multiprocessing", False)):
            if call[name]:
                call[name] = in_turn
        source = _steady(call, "x", None) or _steady(call, "generator", None)
        _steady(call, "validation_data", call["validation_steps"])
        given = call["callbacks"] or []
        if given:
            self._recorder.report("callbacks", {})
        if isinstance(given, (list, tuple)):
            wants_batches = any(map(_reads_batch_logs, given))
            call["callbacks"] = [*given, self._listener(model, source, wants_batches)]

    def _listener(self, model: Any, source: batches.Buffered | None, wants_batches: bool) -> Any:
        def on_batch_end(batch: int, logs: Any = None) -> None:
            if source:
                source.mark_one_used()
            self._recorder.after_call("traced")
            if wants_batches:
                self._report("batch", logs)

        # Standalone Keras and tf.keras may both be there. A model needs its own package's class.
        keras = next(keras for keras in find("keras") if isinstance(model, keras.Model))
        return keras.callbacks.LambdaCallback(
            on_batch_end=on_batch_end, on_epoch_end=lambda _, logs=None: self._report("epoch", logs)
        )

    def _report(self, label: str, result: Any) -> None:
        by_position = not isinstance(result, dict)
        if by_position:
            result = dict(enumerate(result if isinstance(result, (list, tuple)) else [result]))
        values = {}
        for name, value in result.items():
            array = np.asarray(None if isinstance(value, (dict, list)) else value)
            # The rate is compared at each step, and the others say where a batch lies.
            if array.size == 1 and array.dtype.kind in "fiu" and name not in _NOT_RESULTS:
                values[str(name)] = float(array.item())
        self._recorder.report(label, values, by_position)


def _steady(call: _Call, name: str, cycle: Any) -> batches.Buffered | None:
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


def _result_is_used() -> bool:
    """False where the call is a statement of its own, so that nothing can depend on its result."""
    caller = next(frames())
    following = (i for i in dis.get_instructions(caller.f_code) if i.offset > caller.f_lasti)
    return next((i.opname for i in following), "") != "POP_TOP"

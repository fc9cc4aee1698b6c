"""Records what the program gets from `predict`, and from its own calls of models and layers."""

from __future__ import annotations

import threading
from collections import Counter
from typing import Any

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import find, frames, is_library, wrap
from .calls import model_bases, place_in_program, result_is_used
from .job import MANY_CALLS
from .recorder import Recorder
from .weights import ON_TENSORFLOW

_METHODS = ("predict", "predict_on_batch", "predict_generator")
_EAGER = ("EagerTensor", "ArrayImpl", *(() if ON_TENSORFLOW else ("Tensor",)))
"""The tensors that hold numbers: TensorFlow's, JAX's and torch's."""
_MOST_IN_A_ROW, _MOST_AT_A_LINE = 3, 30
"""A loop that feeds its predictions back lets rounding grow, so only its first are compared."""


class Inference:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._thread = threading.local()
        self._counts: Counter[Any] = Counter()
        self._tapes: set[int] = set()
        wrap(tf.GradientTape, "_push_tape", self._on_tape(self._tapes.add))
        wrap(tf.GradientTape, "_pop_tape", self._on_tape(self._tapes.discard))

    def install(self) -> None:
        """Call it again after shims may have been put around these methods."""
        for model in model_bases():
            for method in _METHODS:
                wrap(model, method, self._predict)
        for cls in (*model_bases(), *find("keras.layers.Layer"), *find("keras.layers.Dense")):
            wrap(cls, "__call__", self._call)
        for backend in find("keras.backend"):
            wrap(backend, "function", self._function)

    def _on_tape(self, note: Any) -> Any:
        def around(real: Any, tape: Any) -> None:
            real(tape)
            note(id(tape))

        return around

    def _predict(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.activity:
            return real(*args, **kwargs)
        self._counts.update([real.__name__])
        if self._counts["predict"] > MANY_CALLS:
            self._recorder.fact("calls", "many of `predict`")
        with self._recorder.doing("predict"):
            result = real(*args, **kwargs)
        self.note("`predict`", result)
        return result

    def _call(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.activity or getattr(self._thread, "is_calling", False):
            return real(*args, **kwargs)
        self._thread.is_calling = True
        try:
            result = real(*args, **kwargs)
        finally:
            self._thread.is_calling = False
        if tf.executing_eagerly():
            self.note("the call", result)
        return result

    def _function(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        function = real(*args, **kwargs)
        if is_library(next(frames()).f_globals.get("__name__")):
            return function

        def call(*args: Any, **kwargs: Any) -> Any:
            with self._recorder.doing("function"):
                result = function(*args, **kwargs)
            self.note("the backend function", result)
            return result

        return call

    def note(self, label: str, result: Any, *, is_traced: bool = False) -> None:
        if is_library(next(frames()).f_globals.get("__name__")):
            return
        place = place_in_program()
        here = place, self._recorder.step
        if self._counts[here] >= _MOST_IN_A_ROW or self._counts[place] >= _MOST_AT_A_LINE:
            return
        self._counts.update([here, place])
        arrays = numbers_in(result)
        if arrays and result_is_used():
            self._recorder.outputs(
                "prediction",
                arrays,
                label=label,
                place=place,
                taped=bool(self._tapes),
                traced=is_traced,
            )


def numbers_in(result: Any) -> list[np.ndarray]:
    """The arrays of numbers in a nested result. Symbolic tensors and strings are left out."""
    parts = [getattr(part, "flat_values", part) for part in tf.nest.flatten(result)]
    known = [p for p in parts if isinstance(p, np.ndarray) or type(p).__name__ in _EAGER]
    known = [part.detach() if hasattr(part, "detach") else part for part in known]
    return [array for array in map(np.asarray, known) if array.dtype.kind in "fiubV"]

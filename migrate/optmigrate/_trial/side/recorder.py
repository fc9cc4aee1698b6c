"""Writes down each update, keeps a side on the reference's path, and ends the program."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from .job import Job
from .record import SNAPSHOT_SAMPLE, STEP_SAMPLE, Record, sample
from .weights import Weights, native

_NUDGE = 3e-7
"""A few units in the last place of a float32."""


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._record = Record(job.folder)
        self._reference = Record(job.follow) if job.follow else None
        self._lock = threading.RLock()
        self._step = self._step_of_snapshot = self._snapshots = 0
        self._process = os.getpid()
        self._on_the_path = True
        self._session: Any = None
        self.weights = Weights(self._record, self._reference)

    def update(
        self, optimizer: str, keys: list[str], loss: Any, rate: Any, arrays: list[Any]
    ) -> list[Any]:
        """`arrays` has the variables' old values, then their gradients, then their new values.

        Returns the values that the variables are to go on with.
        """
        before, gradients, after = (arrays[i * len(keys) : (i + 1) * len(keys)] for i in range(3))
        with self._lock:
            if os.getpid() != self._process:
                return after
            if self._step == self._job.steps:  # One traced function is making many updates.
                self.end("stopped")
            self._step += 1
            parts = {"before": before, "gradient": gradients, "after": after}
            try:
                for part, values in parts.items():
                    samples = {key: sample(v, STEP_SAMPLE) for key, v in zip(keys, values)}
                    self._record.store(f"{part}-{self._step}", samples)
                if not self._reference:
                    self._record.store(
                        f"whole-{self._step}", dict(zip(keys, map(_storable, after)))
                    )
            except OSError as error:
                self.end("unsupported", f"its record could not be written ({error})")
            sizes = {key: int(np.size(value)) for key, value in zip(keys, after)}
            self._record.add(
                "step", optimizer=optimizer, sizes=sizes, loss=float(loss), rate=float(rate)
            )
            return self._followed(keys, after)

    def _followed(self, keys: list[str], own: list[Any]) -> list[Any]:
        """The reference's values, so that rounding in one step cannot grow over the next ones."""
        if not (self._reference and self._on_the_path):
            return own
        old = self._reference.arrays(f"whole-{self._step}")
        self._on_the_path = any(key in old for key in keys)
        values = [old.get(key, value) for key, value in zip(keys, own)]
        if self._job.nudge:
            stream = np.random.RandomState(self._step)
            values = [v * (1 + _NUDGE * stream.uniform(-1, 1, np.shape(v))) for v in values]
        return [np.asarray(value).astype(mine.dtype) for value, mine in zip(values, own)]

    def after_call(self, label: str, session: Any = None) -> None:
        """Python has control again, after a call that may have made updates."""
        with self._lock:
            if self._step == self._step_of_snapshot:
                return
            self._step_of_snapshot = self._step
            self._session = session or self._session
            self.snapshot(label)
            if self._step == self._job.steps:
                self.end("stopped")

    def snapshot(self, label: str) -> None:
        """Record all weights, also those that no optimizer trains."""
        with self._lock:
            values = self._values()
            self._snapshots += 1
            name = f"snapshot-{self._snapshots}"
            self._record.store(name, {k: sample(v, SNAPSHOT_SAMPLE) for k, v in values.items()})
            self._record.add("snapshot", step=self._step, label=label, arrays=name)

    def _values(self) -> dict[str, Any]:
        variables = {weight.key: native(weight.variable) for weight in self.weights.all}
        floats = {k: v for k, v in variables.items() if v is not None and v.dtype.is_floating}
        if tf.executing_eagerly():
            return {key: v.numpy() for key, v in floats.items() if not _in_a_graph(v)}
        if self._session is None:
            return {}
        graph = self._session.graph
        ready = {
            key: variable
            for key, variable in floats.items()
            if variable.graph is graph and getattr(variable, "_keras_initialized", False)
        }
        with suppress(RuntimeError, tf.errors.OpError):  # The program has closed its session.
            return self._session.run(ready)
        return {}

    def report(self, label: str, values: dict[str, float], by_position: bool = False) -> None:
        """Numbers that Keras has handed to the program."""
        self._record.add(
            "report", step=self._step, label=label, values=values, by_position=by_position
        )

    def stopped_write(self, path: str) -> None:
        self._record.add("stopped write", path=path)

    def end(self, how: str, detail: str = "") -> NoReturn:
        """Leave at once: the program could catch an exception, or wait for its threads."""
        try:
            if os.getpid() == self._process:
                self.weights.record_names()
                coarse, release = self.weights.has_16_bit_layers(), self.weights.release()
                self._record.add("end", how=how, detail=detail, coarse=coarse, release=release)
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(0)


def _in_a_graph(variable: Any) -> bool:
    return getattr(variable, "_in_graph_mode", False)


def _storable(array: Any) -> Any:
    """NumPy's files have no bfloat16."""
    return array if array.dtype.kind == "f" else array.astype("float32")

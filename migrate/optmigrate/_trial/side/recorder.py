"""Writes down what a side does, keeps it on the reference's path, and ends the program."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, NoReturn

import numpy as np
import tensorflow as tf

from .calls import place_in_program
from .job import Job
from .progress import Progress
from .record import OUTPUT_SAMPLE, Record, positions, sample, sample_size
from .weights import ON_TENSORFLOW, Weights, native

_NUDGE = 3e-6
"""As much as a layer's sums in float32 can change when they are taken in another order."""


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._record = Record(job.folder)
        self._reference = Record(job.follow) if job.follow else None
        self._lock = threading.RLock()
        self._thread = threading.local()
        self._process = os.getpid()
        self._arrays = 0
        self._uncounted: list[Any] = []
        self._facts: set[tuple[str, str]] = set()
        self._session: Any = None
        self.step = 0
        self.wait_for_updates: Callable[[], Any] = lambda: None
        self.weights = Weights(self._record, self._reference)
        self.progress = Progress(job.steps, self._record, self._reference)

    @property
    def activity(self) -> str | None:
        """The outermost of the calls that we watch, such as `fit`, while this thread is in it."""
        return getattr(self._thread, "activity", None)

    @contextmanager
    def doing(self, activity: str) -> Iterator[None]:
        before, self._thread.activity = self.activity, self.activity or activity
        try:
            yield
        finally:
            self._thread.activity = before

    def update(
        self, optimizer: Any, keys: list[str], loss: Any, rate: Any, arrays: list[Any]
    ) -> list[Any]:
        """`arrays` has the variables' old values, then their gradients, then their new values.

        Returns the values that the variables are to go on with.
        """
        before, gradients, after = (arrays[i * len(keys) : (i + 1) * len(keys)] for i in range(3))
        with self._lock:
            if os.getpid() != self._process:
                return [np.array(value) for value in after]
            if self.progress.runs_away():
                self.end("stopped", "updates go on in a loop of a library or of a traced function")
            self.step += 1
            self._uncounted.append(optimizer)
            try:
                for part, values in {
                    "before": before,
                    "gradient": gradients,
                    "after": after,
                }.items():
                    self._record.store(
                        f"{part}-{self.step}", self._samples(dict(zip(keys, values)))
                    )
            except OSError as error:
                self.end("unsupported", f"its record could not be written ({error})")
            self._record.add(
                "step",
                optimizer=type(optimizer).__name__,
                sizes={key: int(np.size(value)) for key, value in zip(keys, after)},
                norms={key: _norm(gradient) for key, gradient in zip(keys, gradients)},
                moved=[key for key, a, b in zip(keys, before, after) if not np.array_equal(a, b)],
                loss=float(loss),
                rate=float(rate),
            )
            old = self._reference.arrays(f"after-{self.step}") if self._reference else {}
            return [self._followed(*values) for values in zip(before, after, map(old.get, keys))]

    def _samples(self, arrays: dict[str, Any]) -> dict[str, np.ndarray]:
        steps = self._job.steps
        return {key: sample(a, sample_size(np.size(a), steps)) for key, a in arrays.items()}

    def _followed(self, before: Any, after: Any, reference: Any) -> Any:
        """Only the sampled elements move, and they move to the reference's values.

        So both sides begin each step from the same weights, with no copy of them all on disk, and
        rounding in one step cannot grow over the next ones.
        """
        values = np.array(before, order="C")
        moved = positions(values.size, sample_size(values.size, self._job.steps))
        # The reference takes its own sample too, which has rounded a float64 to float32.
        values.flat[moved] = sample(after, len(moved)) if reference is None else reference
        if self._job.nudge:
            noise = np.random.RandomState(self.step).uniform(-1, 1, values.shape)
            return np.asarray(values * (1 + _NUDGE * noise), values.dtype)
        return values

    def after_call(self, label: str, session: Any = None) -> bool:
        """Python has control again. Returns whether the call has made updates."""
        self.wait_for_updates()
        with self._lock:
            made, self._uncounted = self._uncounted, []
            if made:
                self._session = session or self._session
                self.snapshot(label)
                with self.doing("looking ahead"):
                    self.progress.count(self.step - len(made) + 1, made, place_in_program())
            return bool(made)

    def close_stretch(self) -> None:
        with self.doing("looking ahead"):
            self.progress.close()

    def snapshot(self, label: str) -> None:
        """Record all weights, also those that no optimizer trains."""
        with self._lock:
            size = sample_size(0, self._job.steps)
            name = self._store({key: sample(v, size) for key, v in self._values().items()})
            self._record.add("snapshot", step=self.step, label=label, arrays=name)

    def _store(self, arrays: dict[str, Any]) -> str:
        self._arrays += 1
        self._record.store(f"arrays-{self._arrays}", arrays)
        return f"arrays-{self._arrays}"

    def _values(self) -> dict[str, Any]:
        variables = {weight.key: native(weight.variable) for weight in self.weights.all}
        if not ON_TENSORFLOW:  # While it trains, JAX's `fit` takes the values out of the variables.
            return {k: v.numpy() for k, v in variables.items() if v._value is not None}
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
            "report", step=self.step, label=label, values=values, by_position=by_position
        )

    def outputs(self, kind: str, arrays: list[np.ndarray], **fields: Any) -> None:
        """A prediction, or what an export computes."""
        with self._lock:
            if os.getpid() == self._process:
                name = self._store({str(i): sample(a, OUTPUT_SAMPLE) for i, a in enumerate(arrays)})
                shapes = [list(array.shape) for array in arrays]
                self._record.add(kind, step=self.step, arrays=name, shapes=shapes, **fields)

    def fact(self, topic: str, text: str) -> None:
        """Something about the program's use of chance. It is recorded when it is first seen."""
        if (topic, text) not in self._facts:
            self._facts.add((topic, text))
            self._record.add("fact", step=self.step, topic=topic, text=text)

    def excuses_assert(self, holds: bool, place: str) -> bool:
        """A model that has hardly trained fails its program's checks, on both sides."""
        excused = self._reference.events("excused") if self._reference else [{"step": self.step}]
        if not (self.step and any(event["step"] == self.step for event in excused)):
            return False
        self._record.add("excused", step=self.step, place=place)
        return True

    def ran(self, path: str) -> None:
        self._record.add("module", path=path)

    def stopped_write(self, path: str) -> None:
        self._record.add("stopped write", path=path)

    def end(self, how: str, detail: str = "", place: str = "") -> NoReturn:
        """Leave at once: the program could catch an exception, or wait for its threads."""
        try:
            if os.getpid() == self._process:
                with self.doing("looking ahead"):  # A stop may come from within a graph.
                    self.progress.close(looking_ahead=how in ("finished", "crashed"))
                self.weights.record_names()
                coarse, release = self.weights.has_16_bit_layers(), self.weights.release()
                self._record.add(
                    "end", how=how, detail=detail, place=place, coarse=coarse, release=release
                )
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(0)


def _in_a_graph(variable: Any) -> bool:
    return getattr(variable, "_in_graph_mode", False)


def _norm(array: Any) -> float:
    return float(np.linalg.norm(np.ravel(array).astype("float32", copy=False)))

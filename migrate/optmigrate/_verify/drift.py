"""Feed the same gradients to the old optimizer and the converted one, and measure the drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import keras
import ml_dtypes
import numpy as np
import tensorflow as tf

from optmigrate._reference.optimizers.interface import (
    OptimizerHandle,
    Variable,
)
from optmigrate._saved.state import SavedOptimizer, Tensor

TOLERANCE = 1e-4
"""The drift of a variable that still counts as none. Rounding of its values is added to this."""
_USUAL_GRADIENT = 0.01
_SETTINGS_ROUNDED = 32
"""A step may be off by this many times its dtype's precision: in float16, 1 - 0.999 is 2% off."""
_ROWS = 256
_EAGER_UPDATES = 150
"""Up to this many updates of a variable, running them costs less than tracing them."""


@dataclass(frozen=True)
class Runner:
    handle: OptimizerHandle
    variables: Sequence[Variable]


@dataclass(frozen=True)
class Distances:
    """Euclidean, with a row for each step and a column for each variable."""

    moved: np.ndarray
    """Of the reference's weights from where they started."""
    gaps: Sequence[np.ndarray]
    """Of each other runner's weights from the reference's."""
    rounding: np.ndarray
    """For each variable, the gap that the precision of its values can explain."""
    finite: np.ndarray
    """For each variable, whether the reference ended without NaN and Inf."""

    @classmethod
    def joined(cls, parts: Sequence["Distances"]) -> "Distances":
        return cls(
            np.hstack([part.moved for part in parts]),
            [np.hstack(gaps) for gaps in zip(*(part.gaps for part in parts), strict=True)],
            np.hstack([part.rounding for part in parts]),
            np.hstack([part.finite for part in parts]),
        )

    def drift(self, runner: int) -> tuple[float, ...]:
        gap, moved = (np.linalg.norm(x, axis=1) for x in (self.gaps[runner], self.moved))
        return tuple(map(float, _ratio(gap, moved)))

    def drift_by_variable(self, runner: int) -> np.ndarray:
        return _ratio(self.gaps[runner].max(axis=0), self.moved.max(axis=0))

    def beyond_rounding(self, runner: int) -> np.ndarray:
        allowed = TOLERANCE * self.moved.max(axis=0) + self.rounding
        return ~(self.gaps[runner].max(axis=0) <= allowed)


def _ratio(gap: np.ndarray, moved: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(gap == 0, 0.0, gap / moved)


def gradient_scale(saved: SavedOptimizer, weight: Tensor) -> np.ndarray:
    """How large each element's gradients have been, since epsilon matters only to small ones."""
    steps, settings = max(saved.iterations or 0, 1), saved.settings
    slots = {name: column[weight] for name, column in saved.slots.items() if weight in column}
    scale = np.zeros(())
    for name in ("v", "rms", "accum_grad", "accumulator"):
        if name in slots and slots[name].shape == weight.shape:
            scale = np.nan_to_num(slots[name].read().astype("float32"), posinf=0, neginf=0)
            if name == "accumulator":
                scale = (scale - (settings.get("initial_accumulator_value") or 0)) / steps
            elif name == "v" and saved.class_name != "Adamax" and saved.iterations:
                scale = scale / max(1 - settings.get("beta_2", 0) ** steps, 1e-6)
            scale = scale if saved.class_name == "Adamax" else np.sqrt(np.maximum(scale, 0))
    return np.broadcast_to(scale if scale.any() else _USUAL_GRADIENT, weight.shape)


def measure(
    reference: Runner,
    others: Sequence[Runner],
    scales: Sequence[np.ndarray],
    sparse: Sequence[bool],
    steps: int,
    may_trace: bool,
) -> Distances:
    runners = [reference, *others]
    starts = [tf.identity(_values(variable)) for variable in reference.variables]
    sizes = [tf.cast(scale, start.dtype) for scale, start in zip(scales, starts, strict=True)]
    on_tensorflow = keras.backend.backend() == "tensorflow"

    def gradients(step: Any) -> list[Any]:
        return [
            _gradient(size, index, step, is_sparse)
            for index, (size, is_sparse) in enumerate(zip(sizes, sparse, strict=True))
        ]

    def advance(runner: Runner) -> Any:
        def apply(given: list[Any]) -> None:
            runner.handle.apply(list(zip(given, runner.variables, strict=True)))

        if runner.handle.must_trace:
            return tf.function(apply, autograph=False)
        return traced(apply) if runner.handle.traceable else apply

    def distances() -> Any:
        rows = [starts, *([_values(v) for v in other.variables] for other in others)]
        return tf.stack(
            [list(map(_distance, row, map(_values, reference.variables))) for row in rows]
        )

    def traced(function: Any) -> Any:
        worthwhile = may_trace and on_tensorflow and steps * len(starts) > _EAGER_UPDATES
        return tf.function(function, autograph=False) if worthwhile else function

    make, measured, appliers = traced(gradients), traced(distances), list(map(advance, runners))
    table = []
    for step in range(steps):
        given = make(tf.constant(step))
        for apply in appliers:
            apply(given)
        table.append(measured().numpy())
    moved, *gaps = np.swapaxes(table, 0, 1)
    precision = np.array([float(ml_dtypes.finfo(x.dtype.as_numpy_dtype).eps) for x in starts])
    norms = np.array([float(_distance(start, 0 * start)) for start in starts])
    rounding = precision * (np.sqrt(steps) * norms / 2 + _SETTINGS_ROUNDED * moved.max(axis=0))
    finite = [bool(tf.reduce_all(tf.math.is_finite(_values(v)))) for v in reference.variables]
    return Distances(moved, gaps, rounding, np.array(finite))


def _gradient(scale: Any, index: int, step: Any, sparse: bool) -> Any:
    """Noise around a fixed direction. A table gets a few rows, the first ones repeatedly."""
    seed, rows = tf.stack([index, step + 1]), None
    whole = tf.shape(scale)
    if sparse:
        count = scale.shape[0]
        draws = tf.random.stateless_uniform([min(_ROWS, count // 2 + 2)], seed)
        rows = tf.minimum(tf.cast(draws**2 * count, "int32"), count - 1)
        scale = tf.gather(scale, rows)
        # A row that was never trained has no second moment to go by.
        scale = tf.where(scale > 0, scale, tf.reduce_mean(scale))
    mean = 0.3 if index % 2 else -0.3
    noise = tf.random.stateless_uniform(scale.shape, seed, mean - 1.65, mean + 1.65)  # RMS 1.
    values = scale * tf.cast(noise, scale.dtype)
    return tf.IndexedSlices(values, rows, whole) if sparse else values


def _values(variable: Variable) -> Any:
    if isinstance(variable, keras.Variable):
        on_tensorflow = keras.backend.backend() == "tensorflow"
        return variable.value if on_tensorflow else variable.numpy()
    return variable


def _distance(first: Any, second: Any) -> Any:
    """Elements where neither is finite are left out; `Distances.finite` tells of them."""
    first, second = (tf.cast(tf.convert_to_tensor(x), "float32") for x in (first, second))
    either = tf.math.is_finite(first) | tf.math.is_finite(second)
    return tf.norm(tf.reshape(tf.where(either, first - second, 0.0), [-1]))

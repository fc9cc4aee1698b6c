"""Measures how far one side's steps are from the reference's, beyond what rounding explains.

The side has followed the reference: both began each step from the same weights. So a gap belongs
to its own step, and has not grown out of an earlier one.
"""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from optmigrate._trial.trace import Arrays, Step, Trace

_ROUNDING = 3e-7
"""Relative to a weight: a few units in the last place of a float32."""
_NOISE = 1e-5
"""Relative to the step's largest gradient: what is left of one that should be zero."""
UPDATE_TOLERANCE = 2e-4
"""Adam's `1 - beta_2 ** t` alone is good to only about 5e-5 in float32."""
_PASSED_ON = 20
"""How much an optimizer may magnify a relative error of the gradient."""
_SHARE_OF_ELEMENTS = 0.01
"""An update differs if more than this share of the elements that moved do."""


@dataclass(frozen=True)
class StepGaps:
    """The dicts hold a relative gap for each variable that both sides updated."""

    number: int
    optimizer: str
    losses: tuple[float, float]
    loss_rounding: float
    """How much the loss can change with the last bits of the weights."""
    rates: tuple[float, float]
    moved_only_in_old: list[str]
    moved_only_in_new: list[str]
    weights: dict[str, float] = field(default_factory=dict)
    gradients: dict[str, float] = field(default_factory=dict)
    updates: dict[str, float] = field(default_factory=dict)
    unexplained_updates: dict[str, float] = field(default_factory=dict)
    """Only where the gradients agree too well to be the reason."""


@dataclass
class _History:
    """For each element of a variable, the largest magnitudes so far; an optimizer remembers."""

    gradient: np.ndarray | float = 0.0
    gradient_gap: np.ndarray | float = 0.0
    update: np.ndarray | float = 0.0
    norm_gap: float = 0.0
    """Clipping passes an error in a norm on to all elements."""

    @property
    def doubt(self) -> np.ndarray:
        """0 where the gradients have been equal, and about 1 where they are unrelated."""
        return np.divide(self.gradient_gap, np.maximum(self.gradient, 1e-300))


def relative(gap: float, scale: float) -> float:
    """Infinite for NaN, so that no comparison passes it."""
    return 0.0 if gap <= 0 else gap / scale if scale > 0 and gap < np.inf else np.inf


def weight_gap(old: np.ndarray, new: np.ndarray, floor: float = 1e-9) -> float:
    """`floor` is the size below which an element counts as zero."""
    if old.shape != new.shape:
        return np.inf
    if np.array_equal(old, new, equal_nan=True):
        return 0.0
    gap = np.linalg.norm(new - old) - floor * np.sqrt(old.size)
    return relative(float(gap), float(max(np.linalg.norm(old), np.linalg.norm(new))))


class Measurement:
    def __init__(self, old: Trace, new: Trace, last: int) -> None:
        """`last` is the number of the last update to measure."""
        self.steps: list[StepGaps] = []
        self.drift: list[float] = []
        self.moved_in_old: set[str] = set()
        self.moved_in_new: set[str] = set()
        self.first_not_finite: int | None = None
        """The step at which the reference's numbers became NaN or infinite."""
        self._histories: dict[str, _History] = defaultdict(_History)
        # Summed over the steps, and scaled so that a sample has the norm of its whole variable.
        self._distances: Arrays = {}
        self._gaps: Arrays = {}
        with np.errstate(all="ignore"):
            self._measure_all(old, new, last)

    def _measure_all(self, old: Trace, new: Trace, last: int) -> None:
        for number in range(1, min(max(old.step_count, new.step_count), last) + 1):
            a, b = (side.step(number) if number <= side.step_count else None for side in (old, new))
            self.moved_in_old.update(a.moved if a else ())
            self.moved_in_new.update(b.moved if b else ())
            if a and not all(np.isfinite(values).all() for values in a.after.values()):
                self.first_not_finite = number
                return
            if a and b:
                self.steps.append(self._measure(number, a, b))
                self.drift.append(relative(_norm(self._gaps), _norm(self._distances)))

    def drift_by_variable(self) -> dict[str, float]:
        drifts = {}
        for key, gap in self._gaps.items():
            size = float(np.linalg.norm(gap))
            drifts[key] = relative(size, float(np.linalg.norm(self._distances[key])) or size)
        return drifts

    def _measure(self, number: int, old: Step, new: Step) -> StepGaps:
        sensitivity = sum(old.norm(k, old.gradient[k] * old.before[k]) for k in old.sizes)
        gaps = StepGaps(
            number,
            old.optimizer,
            losses=(old.loss, new.loss),
            loss_rounding=10 * _ROUNDING * sensitivity,
            rates=(old.rate, new.rate),
            moved_only_in_old=[key for key in old.moved if key not in new.sizes],
            moved_only_in_new=[key for key in new.moved if key not in old.sizes],
        )
        largest_norm = max(old.norms.values())
        largest = max(np.abs(gradient).max(initial=0) for gradient in old.gradient.values())
        for key in {**old.sizes, **new.sizes}:
            if key not in new.sizes:
                self._add_drift(old, key, old.update(key), -old.update(key))
            elif key not in old.sizes:
                self._add_drift(new, key, 0 * new.update(key), new.update(key))
            else:
                gaps.weights[key] = weight_gap(old.before[key], new.before[key])
                gaps.gradients[key] = self._gradient_gap(old, new, key, _NOISE * largest_norm)
                self._measure_update(old, new, key, gaps, _NOISE * largest)
        return gaps

    def _gradient_gap(self, old: Step, new: Step, key: str, noise: float) -> float:
        a, b, history = old.gradient[key], new.gradient[key], self._histories[key]
        history.gradient = np.maximum(history.gradient, np.maximum(np.abs(a), np.abs(b)))
        history.gradient_gap = np.maximum(history.gradient_gap, np.abs(b - a))
        norms = old.norms[key], new.norms[key]
        history.norm_gap = max(history.norm_gap, relative(abs(norms[1] - norms[0]), max(norms)))
        # A sample may miss, or by chance hit, the few rows of a sparse gradient.
        in_sample = relative(old.norm(key, b - a) - noise, max(*norms, old.norm(key, a)))
        return max(in_sample, relative(abs(norms[1] - norms[0]) - noise, max(norms)))

    def _measure_update(self, old: Step, new: Step, key: str, gaps: StepGaps, noise: float) -> None:
        a, b, history = old.update(key), new.update(key), self._histories[key]
        history.update = np.maximum(history.update, np.maximum(np.abs(a), np.abs(b)))
        # A constraint, or Ftrl, sets a weight's value whatever it was before.
        gap = np.minimum(np.abs(b - a), np.abs(new.after[key] - old.after[key]))
        gap = np.maximum(gap - _ROUNDING * np.abs(old.after[key]), 0)
        size = float(max(np.linalg.norm(a), np.linalg.norm(b)))
        gaps.updates[key] = relative(float(np.linalg.norm(gap)), size)
        share = UPDATE_TOLERANCE + _PASSED_ON * (history.doubt + history.norm_gap)
        beyond = ~(gap <= share * history.update)
        if beyond.sum() > _SHARE_OF_ELEMENTS * np.count_nonzero(history.update):
            gaps.unexplained_updates[key] = relative(float(np.linalg.norm(gap[beyond])), size)
        # Adam makes whole steps out of a gradient that is nothing but noise. That is no drift.
        is_noise = (history.gradient < noise) & (history.doubt > 0.01)
        self._add_drift(old, key, a, np.where(is_noise, 0, b - a))

    def _add_drift(self, step: Step, key: str, distance: np.ndarray, gap: np.ndarray) -> None:
        scale = np.sqrt(step.sizes[key] / max(gap.size, 1))
        self._distances[key] = self._distances.get(key, 0) + scale * distance
        self._gaps[key] = self._gaps.get(key, 0) + scale * gap


def _norm(arrays: Arrays) -> float:
    return float(np.linalg.norm([np.linalg.norm(array) for array in arrays.values()]))

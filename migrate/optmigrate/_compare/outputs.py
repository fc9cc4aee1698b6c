"""Differences in what a program predicts and exports."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from optmigrate._compare.report import Cause, Difference
from optmigrate._compare.steps import weight_gap
from optmigrate._compare.wording import is_in_each
from optmigrate._trial.trace import Output, Trace

_TOLERANCE = 2e-3
_ZERO = 1e-6


class Outputs:
    """Pairs the sides' outputs, as far as update number `last`."""

    def __init__(self, old: Trace, new: Trace, last: int, slack: float) -> None:
        self._old, self._new, self._last = old, new, last
        self._tolerance = _TOLERANCE * math.sqrt(slack)
        self.differences: list[Difference] = []
        self.notes: list[str] = []
        self.predictions = self.exports = 0
        """How many were compared."""
        self._compare_predictions()
        self._compare_exports()

    def _compare_predictions(self) -> None:
        """A port may make further calls, as to build a model, or make one in another way."""
        # In a program that trains, the calls under a gradient tape show in its losses.
        ours, theirs = (
            [p for p in side.predictions if not (p.taped and self._old.step_count)]
            for side in (self._old, self._new)
        )
        unmatched = []
        for old in (one for one in ours if one.step <= self._last):
            same = (new for new in _peers(old, theirs) if not self._gap(old, new))
            if match := next(same, None):
                theirs.remove(match)
                self.predictions += 1
            else:
                unmatched.append(old)
        for old in unmatched:
            peers = _peers(old, theirs)
            if new := next((p for p in peers if p.place == old.place), next(iter(peers), None)):
                theirs.remove(new)
                self.predictions += 1
                detail = f"At {new.place}, {new.label} gives {self._gap(old, new)}."
                self.differences.append(Difference(old.step, Cause.PREDICTIONS, detail))
            elif not self.notes:
                self.notes.append(f"Nothing on Keras 3 answers to {old.label} at {old.place}.")

    def _compare_exports(self) -> None:
        for label in dict.fromkeys(e.label for e in (*self._old.exports, *self._new.exports)):
            sides = (
                [e for e in side.exports if e.label == label] for side in (self._old, self._new)
            )
            for old, new in zip_longest(*sides):
                if old and old.step <= self._last:
                    self._compare_export(old, new)

    def _compare_export(self, old: Output, new: Output | None) -> None:
        lacking = f"Only Keras 2 makes the {old.label} of {old.place}."
        if new is None and old.optional:
            self.notes.append(lacking)
        elif new is None and not self._new.has_crashed:
            self.differences.append(Difference(old.step, Cause.EXPORT, lacking))
        elif new:
            self.exports += 1
            if lines := list(self._changes(old, new)):
                detail = "\n".join([f"The {new.label} of {new.place}:", *lines])
                self.differences.append(Difference(old.step, Cause.EXPORT, detail))

    def _changes(self, old: Output, new: Output) -> Iterator[str]:
        for side, a, b in (
            ("inputs", old.inputs, new.inputs),
            ("outputs", old.outputs, new.outputs),
        ):
            if a != b:
                yield f"The list of {side} {is_in_each(', '.join(a), ', '.join(b))}."
        if (old.inputs, old.outputs) == (new.inputs, new.outputs) and (gap := self._gap(old, new)):
            yield f"On a made-up input, it gives {gap}."

    def _gap(self, old: Output, new: Output) -> str | None:
        if old.shapes != new.shapes:
            return f"results whose list of shapes {is_in_each(old.shapes, new.shapes)}"
        ours, theirs = self._old.arrays(old.arrays), self._new.arrays(new.arrays)
        for key, array in ours.items():
            if (gap := weight_gap(array, theirs[key], _ZERO)) > self._tolerance:
                which = old.outputs[int(key)] if old.outputs else f"output {key}"
                return f"numbers that differ by {gap:.2g} of their size, in {which}"
        return None


def _peers(old: Output, candidates: list[Output]) -> list[Output]:
    return [new for new in candidates if (new.step, new.traced) == (old.step, old.traced)]

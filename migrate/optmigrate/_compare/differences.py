"""Which of the measured gaps are differences, and how each is put into words."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from optmigrate._compare import settings
from optmigrate._compare.outputs import Outputs
from optmigrate._compare.report import Cause, Covered, Difference
from optmigrate._compare.steps import UPDATE_TOLERANCE, Measurement, StepGaps, weight_gap
from optmigrate._compare.wording import is_in_each
from optmigrate._trial.trace import Ending, Logs, Stretch, Trace

# Relative tolerances. docs/compare.md gives them to the user.
_WEIGHTS = 1e-5
_LOSS = 1e-4
_RATE = 3e-6
_STATE = 1e-3
_LOGS = 2e-3
_GRADIENTS_IN_MOST_STEPS = 1e-3
_GRADIENTS_IN_ONE_STEP = 5e-2
"""Rounding now and then puts an activation on the other side of ReLU's kink."""
_GRADIENTS_AT_MOST = 0.3
_TIMES_THE_NOISE = 4
_FOR_16_BITS = 50
_ZERO = 1e-6

_MOMENTS = {"fit": "After `fit`", "end": "At the program's end"}
_LOG_NAMES = {"batch": "in the batch's logs", "epoch": "in the epoch's logs"}
_NAMED_AT_MOST = 4
_CHECK_THE_ORDER = "Check that the port reads the right ones."


class Judge:
    """Compares one side's record with the reference's."""

    def __init__(self, old: Trace, new: Trace, *, is_port: bool = False) -> None:
        self._last, self._parting = _last_comparable(old, new)
        self.measured = Measurement(old, new, self._last)
        self.names = {**new.names, **old.names}
        self._old, self._new, self._is_port = old, new, is_port
        self._slack = _FOR_16_BITS if old.has_16_bit_layers else 1
        self._outputs = Outputs(old, new, self._last - bool(self._parting), self._slack)
        self.notes = self._outputs.notes

    def covered(self) -> Covered:
        old, new = self._old, self._new
        stretches = [b for _, b in settings.pairs(old, new) if b.first <= self._last]
        return Covered(
            updates=len(self.measured.steps),
            stretches=len(stretches),
            logs=sum(m[0] <= self._last and m in new.logs for m in old.logs),
            predictions=self._outputs.predictions,
            exports=self._outputs.exports,
            skipped=tuple(dict.fromkeys(one.place for one in stretches if one.skipped)),
            stopped_at=self._parting or _early_end(new, 3) or _early_end(old, 2),
        )

    def gradient_noise(self) -> dict[str, float]:
        """For a rerun of the reference: the largest gap of each variable's gradient."""
        noise: dict[str, float] = defaultdict(float)
        for step in self.measured.steps:
            for key, gap in step.gradients.items():
                noise[key] = max(noise[key], gap)
        return noise

    def differences(self, noise: Mapping[str, float]) -> list[Difference]:
        """The first difference of each cause, the earliest first."""
        old, new = self._old, self._new
        both_ended = not self._parting and old.ending is new.ending and not new.has_crashed
        searches = (
            settings.settings(old, new),
            settings.shuffling(old, new),
            settings.augmentation(old, new) if both_ended else iter(()),
            settings.noise(old, new) if both_ended else iter(()),
            self._trained_variables(),
            self._weights(),
            self._losses(),
            chain(self._rates(), settings.rates_ahead(old, new)),
            self._gradients(noise),
            self._updates(),
            self._state(),
            self._logs(),
            *(self._of_outputs(cause) for cause in (Cause.PREDICTIONS, Cause.EXPORT)),
            self._endings(),
        )
        firsts = (next((d for d in s if d.step - 1 <= self._last), None) for s in searches)
        found = sorted(filter(None, firsts), key=lambda difference: difference.place)
        if found and found[0].cause is Cause.TRAINED_VARIABLES:
            return found[:1]  # From here on, the sides' steps may be those of different models.
        return found

    def _of_outputs(self, cause: Cause) -> Iterator[Difference]:
        return (found for found in self._outputs.differences if found.cause is cause)

    def _trained_variables(self) -> Iterator[Difference]:
        measured = self.measured
        for step in measured.steps:
            lines = [
                *self._moving(step.moved_only_in_old, measured.moved_in_new, 2, 3),
                *self._moving(step.moved_only_in_new, measured.moved_in_old, 3, 2),
            ]
            if lines:
                yield Difference(step.number, Cause.TRAINED_VARIABLES, "\n".join(lines))
        if measured.moved_in_old and not self._new.step_count and not self._new.has_crashed:
            keys = [key for key in self.names if key in measured.moved_in_old]
            yield Difference(1, Cause.TRAINED_VARIABLES, "\n".join(self._moving(keys, set(), 2, 3)))

    def _moving(
        self, keys: Sequence[str], moved_there: set[str], here: int, there: int
    ) -> list[str]:
        never = [key for key in keys if key not in moved_there]
        lines = [
            f"{self._name(key)} moves in Keras {here} and never in Keras {there}."
            + self._lacking(key)
            for key in never[:_NAMED_AT_MOST]
        ]
        if len(never) > _NAMED_AT_MOST:
            lines.append(f"So it is with {len(never) - _NAMED_AT_MOST} more variables.")
        if others := [key for key in keys if key in moved_there]:
            lines.append(f"In this step, only Keras {here} moves {self._some(others)}.")
        return lines

    def _lacking(self, key: str) -> str:
        """A sentence to append if only one side has this variable; otherwise nothing."""
        shapes = [side.shapes[key] for side in (self._old, self._new) if key in side.shapes]
        return f" Nothing there matches its shape, {shapes[0]}." if len(shapes) == 1 else ""

    def _weights(self) -> Iterator[Difference]:
        trained: set[str] = set()
        for step in self.measured.steps:
            if gaps := _beyond(step.weights, _WEIGHTS):
                when = (
                    "Something other than an optimizer has changed weights since their last update"
                    if trained & gaps.keys()
                    else "Weights differ before their first update"
                )
                yield Difference(step.number, Cause.WEIGHTS, f"{when}: {self._worst(gaps)}.")
            trained.update(step.weights)

    def _losses(self) -> Iterator[Difference]:
        for step in self.measured.steps:
            old, new = step.losses
            if abs(new - old) > self._slack * (_LOSS * abs(old) + _ZERO + step.loss_rounding):
                yield Difference(step.number, Cause.LOSS, f"The loss {is_in_each(old, new)}.")

    def _rates(self) -> Iterator[Difference]:
        largest: dict[str, float] = defaultdict(float)
        for step in self.measured.steps:
            old, new = step.rates
            largest[step.optimizer] = max(largest[step.optimizer], abs(old))
            # A schedule that nears zero is only as exact as the rate that it started from.
            if not abs(new - old) > _RATE * max(abs(old), largest[step.optimizer] / 10):
                continue
            # A port may have moved a factor from the rate into its optimizer's rule.
            if abs(new - old) > 0.01 * abs(old) and not _beyond(step.updates, UPDATE_TOLERANCE):
                continue
            detail = f"The learning rate of {step.optimizer} {is_in_each(old, new)}."
            yield Difference(step.number, Cause.RATE, detail)

    def _gradients(self, noise: Mapping[str, float]) -> Iterator[Difference]:
        steps = self.measured.steps
        limits = {key: self._gradient_limit(key, noise.get(key, 0.0)) for key in self.names}
        for index, step in enumerate(steps):
            gaps = {
                key: gap
                for key, gap in step.gradients.items()
                # A port may clip before the optimizer instead of within it, to the same effect.
                if gap > limits.get(key, 0) and _update_differs(key, steps[index:])
            }
            if gaps:
                detail = f"The gradients differ: {self._worst(gaps)}."
                yield Difference(step.number, Cause.GRADIENTS, detail)

    def _gradient_limit(self, key: str, noise: float) -> float:
        low, high = (
            min(max(self._slack * tolerance, _TIMES_THE_NOISE * noise), _GRADIENTS_AT_MOST)
            for tolerance in (_GRADIENTS_IN_MOST_STEPS, _GRADIENTS_IN_ONE_STEP)
        )
        gaps = [step.gradients[key] for step in self.measured.steps if key in step.gradients]
        return low if sum(gap > low for gap in gaps) > len(gaps) / 2 else high

    def _updates(self) -> Iterator[Difference]:
        for step in self.measured.steps:
            if gaps := step.unexplained_updates:
                detail = f"From the same gradients, {step.optimizer} makes another update"
                yield Difference(step.number, Cause.UPDATE, f"{detail}: {self._worst(gaps)}.")

    def _state(self) -> Iterator[Difference]:
        for moment, name in self._old.snapshots.items():
            step, label, _ = moment
            is_beyond = step > len(self.measured.steps) or (self._parting and step == self._last)
            if moment not in self._new.snapshots or is_beyond:
                continue
            old, new = self._old.arrays(name), self._new.arrays(self._new.snapshots[moment])
            gaps = {key: weight_gap(old[key], new[key], _ZERO) for key in old if key in new}
            moved = self.measured.moved_in_old
            gaps = {
                key: gap
                for key, gap in gaps.items()
                if gap > (_WEIGHTS if key in moved else self._slack * _STATE)
            }
            if gaps:
                when = _MOMENTS.get(label, "After the step")
                detail = f"{when}, weights differ that no optimizer has set: {self._worst(gaps)}."
                yield Difference(step, Cause.STATE, detail)

    def _logs(self) -> Iterator[Difference]:
        for moment, old in self._old.logs.items():
            step, label, _ = moment
            new = self._new.logs.get(moment)
            if (
                new
                and step <= len(self.measured.steps)
                and (text := self._log_gap(label, old, new))
            ):
                yield Difference(step, Cause.LOGS, text)

    def _log_gap(self, label: str, old: Logs, new: Logs) -> str | None:
        if not (old.by_position or new.by_position):
            where = _LOG_NAMES.get(label, f"from `{label}`")
            for name, value in old.values.items():
                if name in new.values and not self._agree([value], [new.values[name]]):
                    return f"`{name}` {where} {is_in_each(value, new.values[name])}."
            # Other entries may come and go, but callbacks and plots read this one by default.
            if ("loss" in old.values) != ("loss" in new.values):
                return f"Only Keras {2 if 'loss' in old.values else 3} has `loss` {where}."
            return None
        a, b = list(old.values.values()), list(new.values.values())
        if self._agree(a, b):
            return None
        text = f"`{label}` returns {_listed(a)} in Keras 2 and {_listed(b)} in Keras 3."
        if self._is_port and (len(a) != len(b) or self._agree(sorted(a), sorted(b))):
            if not any(note.endswith(_CHECK_THE_ORDER) for note in self.notes):
                self.notes.append(f"{text} {_CHECK_THE_ORDER}")
            return None
        return text

    def _agree(self, old: Sequence[float], new: Sequence[float]) -> bool:
        tolerance = _LOGS * math.sqrt(self._slack)
        return len(old) == len(new) and all(
            math.isclose(a, b, rel_tol=tolerance, abs_tol=10 * _ZERO * self._slack)
            or (math.isnan(a) and math.isnan(b))
            for a, b in zip(old, new, strict=True)
        )

    def _endings(self) -> Iterator[Difference]:
        old, new = self._old, self._new
        step = min(old.step_count, new.step_count) + 1
        for name, detail in new.failed_tests.items():
            if name not in old.failed_tests:
                text = f"The test {name} fails on Keras 3 alone: {detail.splitlines()[-1]}"
                yield Difference(new.step_count, Cause.CRASH, text)
        if self._parting:
            return
        if new.has_crashed:
            if _error(old) != _error(new) or new.step_count < old.step_count:
                yield Difference(new.step_count + 1, Cause.CRASH, "Keras 3 crashes.")
        elif new.step_count < old.step_count and new.ending is Ending.FINISHED:
            yield Difference(step, Cause.STEPS, "Keras 2 trains on, and Keras 3 has ended.")
        elif old.step_count < new.step_count and old.ending is Ending.FINISHED:
            yield Difference(step, Cause.STEPS, "Keras 3 trains on, and Keras 2 has ended.")

    def _name(self, key: str) -> str:
        return f"`{self.names.get(key, key)}`"

    def _some(self, keys: Sequence[str]) -> str:
        return self._name(keys[0]) + (f" and {len(keys) - 1} more" if keys[1:] else "")

    def _worst(self, gaps: Mapping[str, float]) -> str:
        keys = sorted(gaps, key=lambda key: -gaps[key])[:3]
        return ", ".join(f"{self._name(key)} by {gaps[key]:.2g}" for key in keys)


def _last_comparable(old: Trace, new: Trace) -> tuple[int, str | None]:
    """If a port trains in another way, the sides skip at different updates, and part there."""
    for a, b in settings.pairs(old, new):
        is_recast = a.how != b.how or _depth(a) != _depth(b)
        if a.made != b.made and (a.skipped or b.skipped) and is_recast:
            return a.first + min(a.made, b.made) - 1, f"at {b.place}, which trains in another way"
    return sys.maxsize, None


def _depth(stretch: Stretch) -> int:
    return len(stretch.settings["rounds of the loops"])


def _error(side: Trace) -> str | None:
    """The class of the exception that ended it."""
    names = re.findall(r"^([\w.]+)(?::|$)", side.detail, re.MULTILINE)
    return (names[-1].rpartition(".")[2] if names else "") if side.has_crashed else None


def _early_end(side: Trace, version: int) -> str | None:
    if side.has_crashed:
        return f"at {side.place or 'an exit'}, where the program crashes on Keras {version}"
    if side.ending is not Ending.FINISHED:
        return f"after update {side.step_count}, since {side.detail}"
    return None


def _beyond(gaps: Mapping[str, float], tolerance: float) -> dict[str, float]:
    return {key: gap for key, gap in gaps.items() if gap > tolerance}


def _update_differs(key: str, steps: Sequence[StepGaps]) -> bool:
    return any(step.updates.get(key, 0) > UPDATE_TOLERANCE for step in steps)


def _listed(values: Sequence[float]) -> str:
    return "[" + ", ".join(f"{value:.4g}" for value in values) + "]"

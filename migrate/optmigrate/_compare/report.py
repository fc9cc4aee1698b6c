"""What `compare` found."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from optmigrate._compare.wording import counted


class Verdict(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    NOT_CHECKED = "not checked"


class Cause(StrEnum):
    """What parted. Within one step, an earlier one in this list can bring about the later ones."""

    SETTINGS = "settings"
    SHUFFLING = "shuffling"
    AUGMENTATION = "augmentation"
    NOISE = "noise"
    TRAINED_VARIABLES = "trained variables"
    WEIGHTS = "weights"
    LOSS = "loss"
    RATE = "rate"
    GRADIENTS = "gradients"
    UPDATE = "update"
    STATE = "state"
    LOGS = "logs"
    PREDICTIONS = "predictions"
    EXPORT = "export"
    CRASH = "crash"
    STEPS = "steps"


@dataclass(frozen=True)
class Difference:
    step: int
    """Updates are counted from 1, over all optimizers. 0 is before the first."""
    cause: Cause
    detail: str

    @property
    def place(self) -> tuple[int, int]:
        return self.step, list(Cause).index(self.cause)


@dataclass(frozen=True)
class Covered:
    """What was compared."""

    updates: int = 0
    stretches: int = 0
    """Calls of `fit`, and loops that train."""
    logs: int = 0
    """Results of validation, evaluation and the like."""
    predictions: int = 0
    exports: int = 0
    skipped: tuple[str, ...] = ()
    """The places of the stretches whose later updates were compared as settings only."""
    stopped_at: str | None = None
    """Where and why the comparison ended before the program did."""

    def __str__(self) -> str:
        counts = {
            "update": self.updates,
            "log": self.logs,
            "prediction": self.predictions,
            "export": self.exports,
        }
        text = ", ".join(counted(number, noun) for noun, number in counts.items() if number)
        if self.skipped:
            text += f", and the settings of what was skipped ({'; '.join(self.skipped)})"
        end = f"stopped {self.stopped_at}" if self.stopped_at else "ran to the program's end"
        return f"Compared {text or 'nothing'}; {end}."


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    old: str
    new: str
    reason: str | None = None
    """Why there is no verdict."""
    steps: int = 0
    """The updates that both sides made."""
    differences: tuple[Difference, ...] = ()
    """The first of each cause, the earliest first."""
    drift: tuple[float, ...] = ()
    """After each step: the differences of the updates so far, over the distance moved."""
    worst: Mapping[str, float] = field(default_factory=dict)
    """The variables that drifted most, the worst first."""
    tracebacks: Mapping[str, str] = field(default_factory=dict)
    """For `old` and `new`, if that side crashed."""
    notes: tuple[str, ...] = ()
    covered: Covered | None = None

    @property
    def ok(self) -> bool:
        return self.verdict is Verdict.SAME

    def as_json(self) -> dict[str, Any]:
        """JSON has no infinity, so the drift of weights that became NaN is null."""
        return {
            "ok": self.ok,
            **asdict(self),
            "drift": [drift if math.isfinite(drift) else None for drift in self.drift],
            "worst": {name: d if math.isfinite(d) else None for name, d in self.worst.items()},
        }

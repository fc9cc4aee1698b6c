"""What `compare` found."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    NOT_CHECKED = "not checked"


class Cause(StrEnum):
    """What parted. Within one step, an earlier one in this list can bring about the later ones."""

    TRAINED_VARIABLES = "trained variables"
    WEIGHTS = "weights"
    LOSS = "loss"
    RATE = "rate"
    GRADIENTS = "gradients"
    UPDATE = "update"
    STATE = "state"
    LOGS = "logs"
    CRASH = "crash"
    STEPS = "steps"


@dataclass(frozen=True)
class Difference:
    step: int
    """Updates are counted from 1, over all optimizers."""
    cause: Cause
    detail: str

    @property
    def place(self) -> tuple[int, int]:
        return self.step, list(Cause).index(self.cause)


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

"""What `verify` found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from optmigrate._saved.report import Report


class Finding(StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    NOT_CHECKED = "not checked"


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Finding
    detail: str
    optimizer: str | None = None
    """Its place in the source, for a check of an optimizer."""
    remedy: str | None = None
    """Set only on a check that must be made and could not be: how to get it made."""


def judged(name: str, differences: list[str], otherwise: str) -> Check:
    if differences:
        return Check(name, Finding.DIFFERENT, "; ".join(differences))
    return Check(name, Finding.SAME, otherwise)


@dataclass(frozen=True)
class Replay:
    """A drift is the distance from the reference's weights over the distance that those moved."""

    optimizer: str
    reference: str
    converted: str
    drift: tuple[float, ...]
    """After each step, over all variables."""
    worst: Mapping[str, float]
    """The variables that drifted most, the worst first."""
    others: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """With a plot, the drift of `stock` Keras 3 given the same state and of a `fresh` optimizer."""


@dataclass(frozen=True)
class Verification(Report):
    source: Path | str
    converted: Path | str
    checks: tuple[Check, ...]
    replays: tuple[Replay, ...] = ()

    @property
    def ok(self) -> bool:
        """Nothing differs, and the weights and the predictions have been checked."""
        return not any(one.outcome is Finding.DIFFERENT or one.remedy for one in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def as_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **super().as_json()}

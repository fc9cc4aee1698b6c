"""A side's record, read back as typed values."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from optmigrate._trial.side.record import Record

Arrays = dict[str, np.ndarray]
Moment = tuple[int, str, int]
"""The step after which something was recorded, its label, and how many such came before it."""

_LINES_OF_OUTPUT = 15


class Ending(StrEnum):
    FINISHED = "finished"
    STOPPED = "stopped"
    CRASHED = "crashed"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True)
class Step:
    """The arrays are samples, by the key of their variable."""

    optimizer: str
    loss: float
    rate: float
    sizes: dict[str, int]
    norms: dict[str, float]
    """Of the whole gradients."""
    moved: list[str]
    before: Arrays
    gradient: Arrays
    after: Arrays

    def update(self, key: str) -> np.ndarray:
        return self.after[key] - self.before[key]

    def norm(self, key: str, sample: np.ndarray) -> float:
        """The norm of the whole array that this is a sample of."""
        return float(np.linalg.norm(sample) * np.sqrt(self.sizes[key] / max(sample.size, 1)))


@dataclass(frozen=True)
class Logs:
    values: dict[str, float]
    by_position: bool


@dataclass(frozen=True)
class Stretch:
    """See `side.progress`."""

    how: str
    place: str
    first: int
    made: int
    total: int | None
    skipped: bool
    settings: dict[str, Any]
    shuffling: dict[str, Any] | None
    callbacks: dict[str, dict[str, Any]]
    rates_by_epoch: list[tuple[float, float]]
    scheduled: list[dict[float, float]]
    """For each optimizer, its rate by the number of a skipped update."""


@dataclass(frozen=True, eq=False)
class Output:
    """A prediction, or an export with what it computes."""

    step: int
    label: str
    place: str
    arrays: str
    shapes: list[list[int]]
    taped: bool = False
    traced: bool = False
    optional: bool = False
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


class Trace:
    def __init__(self, folder: Path, status: int, log: Path) -> None:
        self._record = Record(str(folder))
        self._steps = self._record.events("step")
        self.folder = folder
        self.step_count = len(self._steps)
        end = next(iter(self._record.events("end")), {})
        self.ending = Ending(end.get("how", Ending.CRASHED))
        self.detail: str = end["detail"] if end else _last_words(status, log)
        self.place: str = end.get("place", "")
        """Where in its own code the program crashed."""
        writes = self._record.events("stopped write")
        self.stopped_writes = list(dict.fromkeys(event["path"] for event in writes))
        self.diverted: list[str] = []
        self.modules: set[Path] = set()
        """The files of the program's own code that it has run."""
        self.has_16_bit_layers: bool = end.get("coarse", False)
        self.release: tuple[str, str] | None = tuple(end["release"]) if end else None

    def step(self, number: int) -> Step:
        event = self._steps[number - 1]
        parts = (self.arrays(f"{part}-{number}") for part in ("before", "gradient", "after"))
        names = ("optimizer", "loss", "rate", "sizes", "norms", "moved")
        return Step(*(event[name] for name in names), *parts)

    def rate(self, number: int) -> float:
        return self._steps[number - 1]["rate"]

    @property
    def has_crashed(self) -> bool:
        return self.ending is Ending.CRASHED

    def fields_of(self, kind: str) -> list[dict[str, Any]]:
        events = self._record.events(kind)
        return [{key: value for key, value in e.items() if key != "kind"} for e in events]

    @cached_property
    def stretches(self) -> list[Stretch]:
        found = self.fields_of("stretch")
        for one in found:
            one["scheduled"] = [dict(zip(*s.values(), strict=True)) for s in one["scheduled"]]
        return [Stretch(**one) for one in found]

    @cached_property
    def predictions(self) -> list[Output]:
        return [Output(**one) for one in self.fields_of("prediction")]

    @cached_property
    def exports(self) -> list[Output]:
        return [Output(**one) for one in self.fields_of("export")]

    @cached_property
    def failed_tests(self) -> dict[str, str]:
        return {one["name"]: one["detail"] for one in self.fields_of("failed test")}

    def facts(self, topic: str) -> dict[str, int]:
        """Each with the number of updates made before it was first seen."""
        return {e["text"]: e["step"] for e in self.fields_of("fact") if e["topic"] == topic}

    def arrays(self, name: str) -> Arrays:
        return {key: array.astype("float64") for key, array in self._record.arrays(name).items()}

    @cached_property
    def names(self) -> dict[str, str]:
        """Variables of one name, as in two instances of a class, are numbered from the second."""
        seen: Counter[str] = Counter()
        names = {}
        for event in self._record.events("name"):
            name = event["name"]
            seen[name] += 1
            names[event["key"]] = name if seen[name] == 1 else f"{name} ({seen[name]})"
        return names

    @cached_property
    def shapes(self) -> dict[str, str]:
        return {event["key"]: event["shape"] for event in self._record.events("name")}

    @cached_property
    def snapshots(self) -> dict[Moment, str]:
        return {moment: event["arrays"] for moment, event in self._moments("snapshot").items()}

    @cached_property
    def logs(self) -> dict[Moment, Logs]:
        events = self._moments("report").items()
        return {moment: Logs(event["values"], event["by_position"]) for moment, event in events}

    def _moments(self, kind: str) -> dict[Moment, dict]:
        seen: Counter[tuple[int, str]] = Counter()
        found = {}
        for event in self._record.events(kind):
            step, label = event["step"], event["label"]
            found[step, label, seen[step, label]] = event
            seen[step, label] += 1
        return found


def _last_words(status: int, log: Path) -> str:
    """The end of the output of a side that died before it could record why."""
    lines = log.read_text(errors="replace").splitlines()[-_LINES_OF_OUTPUT:]
    how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return "\n".join([*lines, f"The process {how}."])

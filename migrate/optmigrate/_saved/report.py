"""What the calls tell their caller."""

import inspect
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from optmigrate._errors import MigrationWarning, OptmigrateError
from optmigrate._saved.notes import Unused
from optmigrate._saved.state import SavedOptimizer, Tensor, label
from optmigrate._text import without_secrets

_OURS = ("optcompat.", "optmigrate.")


def warn(notes: Iterable[str]) -> None:
    """Warn from the line of the user's code that led here."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame, level = frame.f_back, level + 1
    for note in dict.fromkeys(notes):
        warnings.warn(note, MigrationWarning, stacklevel=level)


@dataclass(frozen=True)
class LeftBehind:
    """Arrays that no variable took, for one reason."""

    reason: Unused
    text: str
    tensors: list[Tensor]


def reasons_by_label(groups: Iterable[LeftBehind]) -> dict[str, str]:
    return {label(tensor): group.text for group in groups for tensor in group.tensors}


def as_json(value: Any) -> Any:
    """Strict JSON, which has no NaN."""
    if isinstance(value, Mapping):
        return {as_json(str(key)): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, int | float | None) else without_secrets(str(value))


class Report:
    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        fields: dict[str, Any] = as_json(asdict(self))  # type: ignore[call-overload]
        return fields


@dataclass(frozen=True)
class OptimizerSummary:
    """What the file does not tell is None."""

    path: str
    family: str
    class_name: str | None
    candidates: tuple[str, ...]
    """The classes that fit, where `class_name` is None."""
    iterations: int | None
    slots: Mapping[str, int] | None
    """OptimizerV2's name of each slot -> the number of variables that have it."""
    settings: Mapping[str, Any]
    loss_scale: Mapping[str, Any] | None
    assumed: Mapping[str, Any]

    @classmethod
    def of(cls, saved: SavedOptimizer) -> "OptimizerSummary":
        slots = {name: len(column) for name, column in saved.slots.items()}
        return cls(
            saved.path,
            str(saved.family),
            saved.class_name,
            saved.candidates,
            saved.iterations,
            None if saved.unbound and not slots else slots,
            as_json(saved.settings),
            asdict(saved.loss_scale) if saved.loss_scale else None,
            as_json(saved.assumed),
        )


@dataclass(frozen=True)
class Conversion(Report):
    source: Path | str
    """A URL is a string."""
    destination: Path | str
    format: str
    weights: int
    """How many of the model's arrays were carried."""
    optimizers: tuple[OptimizerSummary, ...] = ()
    optimizer_class: str | None = None
    """The class that came out, such as `optcompat.Nadam`."""
    reason: str | None = None
    """Why it is that class."""
    losses: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    left_behind: Mapping[str, str] = field(default_factory=dict)
    """Each saved array that was not carried, with the reason."""


@dataclass(frozen=True)
class FolderConversion(Report):
    converted: tuple[Conversion, ...]
    failed: Mapping[Path | str, OptmigrateError]
    up_to_date: Mapping[Path | str, Path | str] = field(default_factory=dict)
    """The sources that an earlier run converted, each with its destination."""
    passed_over: Mapping[Path | str, str] = field(default_factory=dict)
    """What may hold a model but was not looked into, each with the reason."""

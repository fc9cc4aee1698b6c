"""Decides how much of each stretch of training is run, and writes down what was skipped.

A stretch is a call of `fit`, or an outermost loop of the program in which updates are made. Its
first updates are run. After that a `fit` or an innermost loop makes one round, and the loops
around those go on for a short while, since they often change the learning rate.
"""

from __future__ import annotations

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Iterable, Iterator

from .ahead import scheduled_rates
from .record import Record

_SHORT_LOOP = 5
"""A loop of so few rounds is always run whole."""
_MORE_SECONDS = 3.0
_MORE_TIMES_THE_STEPS = 10
_FEWEST_UNCHECKED = 20
_UNKNOWN_TOTAL = 100_000


@dataclass
class Stretch:
    how: str
    """`fit` or `loop`."""
    place: str
    first: int
    """The number of its first update."""
    settings: dict[str, Any]
    shuffling: dict[str, Any] | None
    total: int | None = None
    """The updates that it would make if nothing were skipped."""
    made: int = 0
    skipped: bool = False
    callbacks: dict[str, dict[str, Any]] = field(default_factory=dict)
    rates_by_epoch: list[list[float]] = field(default_factory=list)
    """An epoch's number and the rate that callbacks set within it, for the skipped epochs."""


@dataclass(eq=False)
class Level:
    """A running loop or `fit`."""

    how: str
    place: str
    rounds: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    stretch: Stretch | None = None
    """Set once an update has been made within it."""
    is_innermost: bool = False


class Progress:
    def __init__(self, steps: int, record: Record, reference: Record | None) -> None:
        self._steps, self._record, self._reference = steps, record, reference
        self._thread = threading.local()
        self._stretch: Stretch | None = None
        self._optimizers: dict[int, Any] = {}
        self._count = self._unchecked = 0
        self._spent_at: float | None = None
        self._is_late = False
        self._late_steps = {
            e["stretch"]: e["made"] for e in (reference.events("late") if reference else ())
        }
        self.shuffling: dict[str, Any] | None = None
        """How the data that was last opened is shuffled."""

    @property
    def levels(self) -> list[Level]:
        """Those of this thread, the outermost first."""
        return vars(self._thread).setdefault("levels", [])

    @contextmanager
    def within(self, level: Level) -> Iterator[Level]:
        levels = self.levels
        levels.append(level)
        try:
            yield level
        finally:
            levels.remove(level)

    def rounds(self, iterable: Iterable[Any], place: str) -> Iterator[Any]:
        """What one of the program's loops runs over, in place of `iterable`."""
        with self.within(Level("loop", place, length_of(iterable))) as level:
            for done, item in enumerate(iterable, 1):
                yield item
                if level.stretch and self.leaves(level, done):
                    return

    def leaves(self, level: Level, done: int) -> bool:
        """Whether the rest is skipped, now that `done` of its rounds are."""
        stretch, self._unchecked = level.stretch, 0
        if stretch is None or stretch.made < self._steps or done == level.rounds:
            return False
        is_short = level.how == "loop" and (level.rounds or _UNKNOWN_TOTAL) <= _SHORT_LOOP
        if is_short or not (level.is_innermost or self._is_too_late(stretch)):
            return False
        stretch.skipped = True
        return True

    def _is_too_late(self, stretch: Stretch) -> bool:
        """The reference goes by the clock, and the other sides stop where it did."""
        if stretch.made >= self._late_steps.get(self._count, _MORE_TIMES_THE_STEPS * self._steps):
            return True
        if not (self._reference or self._is_late):
            self._spent_at = self._spent_at or time.monotonic()
            if time.monotonic() > self._spent_at + _MORE_SECONDS:
                self._is_late = True
                self._record.add("late", stretch=self._count, made=stretch.made)
        return self._is_late

    def count(self, first: int, optimizers: list[Any], place: str) -> None:
        """Take in the updates from number `first` on, one for each of `optimizers`."""
        levels = self.levels
        if levels:
            stretch = levels[0].stretch or self._open(levels, first)
            levels[-1].is_innermost = True
            for level in levels:
                level.stretch = stretch
        elif self._stretch and self._stretch.place == place:
            stretch = self._stretch
        else:
            stretch = self._open([Level("loop", place)], first)
        stretch.made += len(optimizers)
        self._optimizers.update((id(optimizer), optimizer) for optimizer in optimizers)

    def runs_away(self) -> bool:
        """Call it before each update. True if they come from a loop that cannot be left."""
        self._unchecked += 1
        if self._unchecked <= max(self._steps, _FEWEST_UNCHECKED):
            return False
        if self._stretch:
            self._stretch.skipped = True
        return True

    def _open(self, levels: list[Level], first: int) -> Stretch:
        self.close()
        self._count += 1
        self._spent_at, self._is_late, self._unchecked = None, False, 0
        loops = [level.rounds for level in levels if level.how == "loop"]
        settings = {"rounds of the loops": loops, **levels[-1].settings}
        total: int | None = 1
        for level in levels:
            total = total and level.rounds and total * level.rounds
        self._stretch = Stretch(levels[-1].how, levels[0].place, first, settings, self.shuffling)
        self._stretch.total = total
        return self._stretch

    def close(self, *, looking_ahead: bool = True) -> None:
        stretch, optimizers = self._stretch, list(self._optimizers.values())
        self._stretch, self._optimizers = None, {}
        if stretch is None:
            return
        left = (stretch.total or _UNKNOWN_TOTAL) - stretch.made
        rates = [scheduled_rates(o, left) for o in optimizers if stretch.skipped and looking_ahead]
        self._record.add("stretch", scheduled=rates, **vars(stretch))


def length_of(data: Any) -> int | None:
    try:
        return len(data)
    except (TypeError, NotImplementedError, OverflowError):
        return None

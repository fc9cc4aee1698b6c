"""Progress on standard error: a bar on a terminal, and now and then a line anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from optmigrate._cli.console import message

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def shown(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the amount done and the whole amount."""
    if not sys.stderr.isatty():
        yield _Lines(what)
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(what, total=None)
    with bar:
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _Lines:
    def __init__(self, what: str) -> None:
        self._what = what
        self._last: float | None = None

    def __call__(self, done: int, total: int) -> None:
        if not 0 < done < total:
            return
        if self._last is None:  # The time that Keras takes to start does not count.
            self._last = time.monotonic()
        elif time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            message(f"{self._what}: {done / total:.0%}")

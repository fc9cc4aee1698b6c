"""Where output may go: never over a source, and over anything else only when asked."""

import os
from collections.abc import Iterable
from pathlib import Path

from optmigrate._errors import DestinationError
from optmigrate._saved.state import SavedState


class Guard:
    def __init__(self, *, force: bool) -> None:
        self._force = force
        self._sources: set[tuple[int, int]] = set()

    def protect(self, paths: Iterable[Path]) -> None:
        """Files go by their identity, so that no link or other spelling gets round it."""
        self._sources.update(filter(None, map(_identity, paths)))

    def check(self, saved: SavedState, destination: Path) -> None:
        inside = saved.path.is_dir() and any(
            _identity(folder) == _identity(saved.path)
            for folder in (destination.parent.resolve(), *destination.parent.resolve().parents)
        )
        if inside or _identity(destination) in self._sources:
            raise DestinationError(
                f"{destination} is {'inside ' * inside}a source, which is never written to.",
                "Choose another destination.",
            )
        if destination.is_dir():
            raise DestinationError(f"{destination} is a folder.", "Name a file.")
        if destination.exists() and not destination.is_file():
            raise DestinationError(f"{destination} is not a regular file.", "Name a file.")
        if os.path.lexists(destination) and not self._force:
            raise DestinationError(f"{destination} already exists.", "--force replaces it.")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino

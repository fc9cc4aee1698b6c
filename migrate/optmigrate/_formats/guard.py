"""Where output may go: never over a source, and over anything else only when asked."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path

from optmigrate._errors import DestinationError
from optmigrate._saved.state import SavedState
from optmigrate._urls import Location, Url


class Guard:
    def __init__(self, *, force: bool) -> None:
        self.force = force
        self._sources: set[Hashable] = set()

    def protect(self, places: Iterable[Location]) -> None:
        """Files go by their identity, so that no link or other spelling gets round it."""
        self._sources.update(filter(None, map(_identity, places)))

    def check(self, saved: SavedState, destination: Location, *, in_folder: bool = False) -> None:
        inside = saved.path.is_dir() and _is_inside(destination, saved)
        if inside or _identity(destination) in self._sources:
            what = "inside a source" if inside else "a source"
            raise DestinationError(
                f"{destination} is {what}, which is never written to.",
                "Choose another destination.",
            )
        if destination.is_dir():
            raise DestinationError(f"{destination} is a folder.", "Name a file.")
        if destination.exists() and not destination.is_file():
            raise DestinationError(f"{destination} is not a regular file.", "Name a file.")
        if (destination.exists() or destination.is_symlink()) and not self.force:
            doubt = f", and is not what {saved.name} and these options gave" if in_folder else ""
            raise DestinationError(f"{destination} already exists{doubt}.", "--force replaces it.")


def _is_inside(destination: Location, saved: SavedState) -> bool:
    if isinstance(destination, Url):
        return destination.startswith(f"{saved.name}/")
    folder = destination.parent.resolve()
    return _identity(saved.path) in map(_identity, (folder, *folder.parents))


def _identity(place: Location) -> Hashable:
    if not isinstance(place, Path):
        return place
    try:
        found = os.stat(place)
    except OSError:
        return None
    return found.st_dev, found.st_ino

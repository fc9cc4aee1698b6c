"""How one run is to be isolated."""

import json
import os
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path


class Method(StrEnum):
    OVERLAY = "overlay"
    """Linux lays scratch folders over the real ones. All paths stay as they are."""
    LANDLOCK = "landlock"
    """The program runs in a copy of its project, and Linux refuses every write elsewhere."""
    SEATBELT = "seatbelt"
    """The program runs in a copy, and macOS's `sandbox-exec` refuses every write elsewhere."""
    UNGUARDED = "unguarded"
    """The program runs in a copy, and nothing stops a write elsewhere."""


@dataclass(frozen=True)
class Plan:
    """All paths are absolute, and free of symbolic links."""

    method: Method
    folder: str
    """The run's own scratch folder, in which it may really write."""
    projects: list[str]
    """The folders in which the program must be able to write."""
    named: list[str] = field(default_factory=list)
    """Other folders that it is likely to use, such as those in its arguments."""
    replaced: dict[str, str | None] = field(default_factory=dict)
    """A file, and the file that the program is to find in its place. None hides it."""

    @property
    def changes(self) -> str:
        """Takes what the program writes. `/a/b` is at `a/b` below it."""
        return self.folder + "-files"

    @property
    def copy(self) -> str:
        """What goes before a path to name it as the program sees it. Empty under an overlay."""
        return "" if self.method is Method.OVERLAY else self.changes

    def write(self) -> str:
        path = os.path.join(self.folder, "isolation.json")
        Path(path).write_text(json.dumps(asdict(self)))
        return path

    @classmethod
    def read(cls, path: str) -> "Plan":
        fields = json.loads(Path(path).read_text())
        return cls(**{**fields, "method": Method(fields["method"])})


def is_within(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder)

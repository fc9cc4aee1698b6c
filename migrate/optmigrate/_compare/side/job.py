"""What the parent asks of a side."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Job:
    target: str
    """A script or a notebook, or with `is_module` a module."""
    args: list[str]
    is_module: bool
    steps: int
    folder: str
    """Takes the record and the program's saved files."""
    is_reference: bool = False
    before_2_11: bool = False
    """Where tf-keras stands in for the old release, it does so for 2.10 and not for 2.15."""
    run_options: list[str] | None = None
    """Start the program through `optmigrate run`, with these options."""
    follow: str | None = None
    """The reference's folder. After each update, the variables take the values that it had."""
    nudge: bool = False
    """Change the last bits of those values, to see what rounding alone does."""
    first_on_path: str | None = None
    sources: dict[str, str] = field(default_factory=dict)
    """The real path of a file of code, and the file whose text to run in its place."""

    @classmethod
    def read(cls, path: str) -> Job:
        with open(path) as stream:
            return cls(**json.load(stream))

    def write(self, path: str) -> None:
        with open(path + ".part", "w") as stream:
            json.dump(asdict(self), stream)
        os.replace(path + ".part", path)  # The side may be reading it.

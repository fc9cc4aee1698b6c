"""Work for another process, handed over in a folder."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from . import exchange

_Self = TypeVar("_Self", bound="Job")


@dataclass(frozen=True)
class Job:
    """Each kind of work is a subclass. Its fields hold JSON's types and NumPy arrays."""

    module: ClassVar[str]
    """The module below `optmigrate` whose `main(folder)` does the work."""
    parts: ClassVar[tuple[type, ...]] = ()
    """The dataclasses that its fields may hold."""

    folder: str
    """Holds the job, the process's output, and whatever the work leaves."""

    @classmethod
    def read(cls: type[_Self], folder: str) -> _Self:
        return cls(**exchange.load(os.path.join(folder, "job"), cls.parts))

    def write(self) -> None:
        exchange.save(os.path.join(self.folder, "job"), vars(self))

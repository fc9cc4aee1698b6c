"""What a name can stand for: first within its own file, then within the whole project."""

from enum import IntEnum, auto
from pathlib import Path
from typing import NamedTuple


class Origin(IntEnum):
    IMPORT = auto()
    DEFINITION = auto()
    """A class or function of the same file."""
    STAR = auto()
    """Nothing in the file binds the name, so only an `import *` can have brought it."""


class Written(NamedTuple):
    """A dotted path as one file has it. That of a relative import starts with dots."""

    origin: Origin
    path: str
    in_variable: bool = False

    def member(self, suffix: str) -> "Written":
        """The path with a suffix such as `.layers.Dense`."""
        return Written(self.origin, self.path + suffix) if suffix else self


class External(NamedTuple):
    """Something from another package, such as `tensorflow.keras.layers.Dense`."""

    path: str
    in_variable: bool = False
    """True for `kind` after `kind = layers.Dense`. A rule edits that line, and not each use."""


class Local(NamedTuple):
    """Something that the project defines. Without a name, it is the module or folder itself."""

    file: Path
    name: str = ""


Symbol = External | Local

"""What a format provides.

Each module in `sources/` defines `SOURCE`, and each in `destinations/` defines `DESTINATION`. Both
are found by listing the package.
"""

import importlib
import pkgutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from optmigrate._formats.parsing import bundle
from optmigrate._formats.parsing.scratch import Scratch
from optmigrate._saved.options import Options
from optmigrate._saved.report import Conversion
from optmigrate._saved.state import SavedState
from optmigrate._urls import Location


class Probe:
    """A path or a URL, and the little of its content that tells the formats apart."""

    def __init__(self, place: Location, member: str = "", scratch: Scratch | None = None) -> None:
        self.place, self.scratch = place, scratch or Scratch()
        self.member = member
        """What follows the file in a path such as `runs.zip/best/model.h5`."""
        self.prefix = bundle.prefix_of(place)
        """The checkpoint that the path names. It then counts as neither a file nor a folder."""
        self.is_folder = not self.prefix and place.is_dir()
        self.is_file = not self.prefix and place.is_file()

    @property
    def path(self) -> Path:
        """For `read`, which gets a local copy of a URL."""
        assert isinstance(self.place, Path)
        return self.place

    @cached_property
    def head(self) -> bytes:
        if not self.is_file:
            return b""
        with self.place.open("rb") as stream:
            return stream.read(512)

    @cached_property
    def zip_names(self) -> list[str]:
        if not self.head.startswith(b"PK\x03\x04"):
            return []
        with self.place.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            return archive.namelist()


@dataclass(frozen=True)
class Unpacked:
    """What an archive or a pickle held. Reading goes on with `member` of `root`."""

    kind: str
    root: Path
    """A file or a folder in the probe's scratch."""
    member: str = ""
    stands_for: str = ""
    """The member of the packed file that `root` is, if it is not all of it."""
    notes: tuple[str, ...] = ()


class InFolder(Enum):
    """What converting a folder does with a file in it."""

    CONVERT = auto()
    MENTION = auto()
    IGNORE = auto()


@dataclass(frozen=True)
class SourceFormat:
    recognises: Callable[[Probe], object]
    """No two formats recognise the same thing, so their order does not matter."""
    read: Callable[[Probe], SavedState | Unpacked]
    needs_tensorflow: bool = False
    has_members: bool = False
    in_folder: Callable[[Probe], InFolder] = lambda probe: InFolder.CONVERT


@dataclass(frozen=True)
class DestinationFormat:
    targets: tuple[str, ...]
    """The values of `--target` that choose it."""
    suffix: str
    """What the files of a converted folder end in. Without one they keep their names."""
    files: Callable[[Location], Sequence[Location]]
    """The files that writing to a path would replace."""
    check: Callable[[SavedState, Location], None]
    """Refuses a source or a name that does not suit it, before Keras is imported."""
    write: Callable[[SavedState, Path, Options, Callable[[int], None]], Conversion]
    """The last argument gets the number of bytes of each array that was carried."""
    mark: Callable[[Path, str], None]
    """Records with what was just written the fingerprint of its source."""
    marked: Callable[[Location], str | None]
    """That fingerprint, as long as the output is whole and as it was written."""


@cache
def defined_in(package: str, name: str) -> tuple[Any, ...]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return tuple(getattr(importlib.import_module(module.name), name) for module in found)

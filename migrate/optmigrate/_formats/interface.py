"""What a format provides.

Each module in `sources/` defines `SOURCE`, and each in `destinations/` defines `DESTINATION`. Both
are found by listing the package.
"""

import importlib
import pkgutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from optmigrate._formats.parsing import bundle
from optmigrate._saved.options import Options
from optmigrate._saved.report import Conversion
from optmigrate._saved.state import SavedState


class Probe:
    """A path, and the little of its content that tells the formats apart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.prefix = bundle.prefix_of(path)
        """The checkpoint that the path names. It then counts as neither a file nor a folder."""
        self.is_folder = not self.prefix and path.is_dir()
        self.is_file = not self.prefix and path.is_file()

    @cached_property
    def head(self) -> bytes:
        if not self.is_file:
            return b""
        with self.path.open("rb") as stream:
            return stream.read(256)

    @cached_property
    def zip_names(self) -> list[str]:
        if not self.head.startswith(b"PK\x03\x04"):
            return []
        with zipfile.ZipFile(self.path) as archive:
            return archive.namelist()


@dataclass(frozen=True)
class Source:
    recognises: Callable[[Probe], object]
    """No two formats recognise the same thing, so their order does not matter."""
    read: Callable[[Probe], SavedState]
    needs_tensorflow: bool = False
    in_folders: bool = True
    """Whether converting a folder looks for this format."""


@dataclass(frozen=True)
class Destination:
    targets: tuple[str, ...]
    """The values of `--target` that choose it."""
    suffix: str
    """What the files of a converted folder end in. Without one they keep their names."""
    files: Callable[[Path], Sequence[Path]]
    """The files that writing to a path would replace."""
    check: Callable[[SavedState, Path], None]
    """Refuses a source or a name that does not suit it, before Keras is imported."""
    write: Callable[[SavedState, Path, Options, Callable[[int], None]], Conversion]
    """The last argument gets the number of bytes of each array that was carried."""


@cache
def defined_in(package: str, name: str) -> tuple[Any, ...]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return tuple(getattr(importlib.import_module(module.name), name) for module in found)

"""Temporary room for what a source unpacks to. It lasts as long as the source's tensors do."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import IO

from optmigrate._saved.limits import check_expansion

_BLOCK = 1 << 20


class Scratch:
    """All that is written counts against the size of the first file, however deep it lay."""

    def __init__(self) -> None:
        self._root: str | None = None
        self._outermost: tuple[Path, int] | None = None
        self._written = 0

    def folder(self) -> Path:
        """A new, empty one."""
        if self._root is None:
            self._root = tempfile.mkdtemp(prefix="optmigrate-")
            weakref.finalize(self, shutil.rmtree, self._root, ignore_errors=True)
        return Path(tempfile.mkdtemp(dir=self._root))

    def reserve(self, packed: Path, nbytes: int) -> None:
        """Raise if `packed` may not unpack to that many more bytes."""
        self._outermost = path, size = self._outermost or (packed, packed.stat().st_size)
        check_expansion(path, "packed data", self._written + nbytes, size)

    def write(self, packed: Path, stream: IO[bytes], path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            while block := stream.read(_BLOCK):
                self.reserve(packed, len(block))
                self._written += file.write(block)
        return path

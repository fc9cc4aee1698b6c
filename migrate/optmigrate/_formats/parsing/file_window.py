"""A stretch of a file that acts as a file of its own: the HDF5 member of a `.keras` zip."""

import io
import os


class FileWindow(io.RawIOBase):
    """The bytes of `file` from `start` on.

    HDF5 does not survive an exception in its write callback, so the first failed write is kept in
    `error` for `check` to raise, and later writes are dropped.
    """

    def __init__(self, file: io.RawIOBase, start: int, size: int = 0) -> None:
        self.file, self.start, self.size = file, start, size
        self.error: OSError | None = None
        self._position = 0

    def check(self) -> None:
        if self.error is not None:
            raise self.error

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self.file.seek(self.start + self._position)
        count = fill(self.file, memoryview(buffer)[: max(0, self.size - self._position)])
        self._position += count
        return count

    def write(self, buffer: memoryview) -> int:  # type: ignore[override]
        rest = memoryview(buffer)
        count = len(rest)
        try:
            self.file.seek(self.start + self._position)
            while rest and self.error is None:
                rest = rest[self.file.write(rest) :]
        except OSError as error:
            self.error = error
        self._position += count
        self.size = max(self.size, self._position)
        return count

    def truncate(self, size: int | None = None) -> int:
        self.size = self._position if size is None else size
        try:
            self.file.truncate(self.start + self.size)
        except OSError as error:
            self.error = self.error or error
        return self.size


def fill(file: io.RawIOBase, buffer: memoryview) -> int:
    """Read until `buffer` is full or the file ends; one system call moves at most 2 GB."""
    done = 0
    while done < len(buffer) and (count := file.readinto(buffer[done:])):
        done += count
    return done

"""Paths such as `gs://bucket/ckpt-3`, which Keras 2 opened through TensorFlow's file systems."""

import errno
import hashlib
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self
from urllib.parse import unquote

from optmigrate._errors import UsageError
from optmigrate._text import without_secrets

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9]+://")
_RAM = "ram://"
"""This file system calls any prefix a folder: `ckpt-1` is one if `ckpt-1.index` exists."""


class Url(str):
    """A string with those methods of `Path` that optmigrate uses. Failures are `OSError`s."""

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        head = self.rpartition("/")[0]
        return type(self)(f"{head}/" if head.endswith(":/") else head)

    def __truediv__(self, name: object) -> Self:
        return type(self)(f"{self}{'' if self.endswith('/') else '/'}{name}")

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def is_dir(self) -> bool:
        if not _gfile("isdir", self):
            return False
        if not self.startswith(_RAM) or self == _RAM:
            return True
        alike = {one for one in self.parent.iterdir() if one.startswith(self)}
        return self in alike or not alike

    def is_file(self) -> bool:
        return bool(_gfile("exists", self)) and not _gfile("isdir", self)

    def is_symlink(self) -> bool:
        return False

    def iterdir(self) -> Iterator[Self]:
        """An object store allows `..` as a name, which must not become a step of a local path."""
        names = {name.rstrip("/") for name in _gfile("listdir", self)}
        found = (self / name for name in names - {"", ".", ".."} if "/" not in name)
        return (one for one in found if not self.startswith(_RAM) or _gfile("exists", one))

    def mkdir(self, *, parents: bool = True, exist_ok: bool = True) -> None:
        _gfile("makedirs", self)

    def open(self, mode: str = "rb") -> IO[bytes]:
        assert mode == "rb"
        return io.BufferedReader(_Stream(self))

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def version(self) -> tuple[int, ...]:
        found = _gfile("stat", self)
        return found.length, found.mtime_nsec

    def download(self, path: Path) -> None:
        _gfile("copy", self, os.fsencode(path), True)

    def upload(self, path: Path) -> None:
        _gfile("copy", os.fsencode(path), self, True)

    def replace_file(self, other: "Url") -> None:
        _gfile("rename", self, other, True)

    def unlink(self) -> None:
        _gfile("remove", self)


Location = Path | Url
Given = str | os.PathLike[str]
"""A path or a URL, as the user gave it."""


def location(given: Given) -> Location:
    """A `file://` URL becomes a path, so that everything that protects a local file applies."""
    if not isinstance(given, str) or not _SCHEME.match(given):
        return Path(given)
    if not given.startswith("file://"):
        return Url(given if given.endswith("://") else given.rstrip("/"))
    literal = re.sub(r"^file://(localhost(?=/))?", "", given)
    if not re.match(r"/|[A-Za-z]:", literal):
        raise UsageError(
            f"{given} is no file's URL: what follows `file://` is taken for a machine's name.",
            "Give the plain path, or `file://` and an absolute path, as in file:///data/model.h5.",
        )
    # TensorFlow takes the path as it is, and `Path.as_uri` writes a space as %20.
    literal = literal[1:] if re.match(r"/[A-Za-z]:", literal) else literal
    through_the_escapes = re.match(r".*%[^/]*", literal)
    if through_the_escapes is None or os.path.exists(through_the_escapes[0]):
        return Path(literal)
    return Path(unquote(literal, errors="surrogateescape"))


def reported(place: Location) -> Path | str:
    """How a report holds it."""
    return place if isinstance(place, Path) else str(place)


def version_of(place: Location) -> tuple[int, ...] | None:
    """A value that changes when the file does; None if it is gone."""
    try:
        if isinstance(place, Url):
            return place.version()
        found = os.stat(place)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def digest_of(files: Iterable[Location]) -> str:
    whole = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            whole.update(hashlib.file_digest(stream, "sha256").digest())  # type: ignore[call-overload]
    return whole.hexdigest()


def _gfile(function: str, *arguments: Any) -> Any:
    import tensorflow as tf

    return _call(getattr(tf.io.gfile, function), *arguments)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    import tensorflow as tf

    codes = {
        tf.errors.NotFoundError: errno.ENOENT,
        tf.errors.PermissionDeniedError: errno.EACCES,
        tf.errors.UnauthenticatedError: errno.EACCES,
    }
    try:
        return function(*arguments)
    except tf.errors.OpError as error:
        # Without `from None`, a traceback would show TensorFlow's message, with the whole URL.
        raise OSError(codes.get(type(error), errno.EIO), without_secrets(error.message)) from None


class _Stream(io.RawIOBase):
    def __init__(self, url: Url) -> None:
        self._file, self._size, self._position = _gfile("GFile", url, "rb"), url.version()[0], 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, "it is too short")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if (count := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        _call(self._file.seek, self._position)
        data = _call(self._file.read, count)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

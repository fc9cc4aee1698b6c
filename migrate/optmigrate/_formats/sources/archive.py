"""Zip and tar archives as they are downloaded, and single files that are compressed."""

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from optmigrate._errors import SourceError
from optmigrate._formats.interface import InFolder, Probe, SourceFormat, Unpacked
from optmigrate._formats.sources import keras_zip, weight_list
from optmigrate._saved.limits import ARCHIVE_MEMBERS


class _Inflated(io.RawIOBase):
    """A bare zlib stream, which is what `joblib.dump(..., compress=3)` writes."""

    def __init__(self, path: Path) -> None:
        self._file, self._zlib = path.open("rb"), zlib.decompressobj()

    def read(self, size: int = -1) -> bytes:
        while not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(1 << 20)
            if data := self._zlib.decompress(packed, size):
                return data
            if not packed:
                raise EOFError("its compressed data ends early")
        return b""

    def close(self) -> None:
        self._file.close()
        super().close()


_COMPRESSED: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]", bz2.open),
    "xz": (rb"\xfd7zXZ|\x5d\x00\x00", lzma.open),
    "zlib": (rb"\x78[\x01\x5e\x9c\xda]", _Inflated),
}


def is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def _kind(probe: Probe) -> str | None:
    if probe.zip_names:
        return None if keras_zip.recognises(probe) or weight_list.recognises(probe) else "zip"
    if is_tar(probe.head):
        return "tar"
    return next((k for k, (magic, _) in _COMPRESSED.items() if re.match(magic, probe.head)), None)


def read(probe: Probe) -> Unpacked:
    path, kind, folder = probe.path, str(_kind(probe)), probe.scratch.folder()
    if kind in _COMPRESSED:
        with _COMPRESSED[kind][1](path) as stream:
            return Unpacked(kind, probe.scratch.write(path, stream, folder / "file"), probe.member)
    members = _zip_members(probe) if kind == "zip" else _tar_members(probe)
    for count, (name, stream) in enumerate(members):
        if count >= ARCHIVE_MEMBERS:
            raise SourceError(
                f"{path} is past the limit of {ARCHIVE_MEMBERS:,} members.", "Unpack it yourself."
            )
        # Only plain files are written, and only below the folder. Windows writes backslashes.
        parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
        if stream and parts and ".." not in parts and ":" not in parts[0][:2]:
            probe.scratch.write(path, stream, folder.joinpath(*parts))
    return Unpacked(kind, folder, probe.member)


def _zip_members(probe: Probe) -> Iterator[tuple[str, IO[bytes] | None]]:
    with zipfile.ZipFile(probe.path) as archive:
        probe.scratch.reserve(probe.path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise SourceError(f"{probe.path} needs a password.", "Unpack it yourself.")
            if member.is_dir() or stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, None
            else:
                with archive.open(member) as stream:
                    yield member.filename, stream


def _tar_members(probe: Probe) -> Iterator[tuple[str, IO[bytes] | None]]:
    with tarfile.open(probe.path, "r:") as archive:
        for member in archive:
            # A hard link is read from the earlier member that it names, never from the disk.
            is_file = member.isfile() or member.islnk()
            yield member.name, archive.extractfile(member) if is_file else None


SOURCE = SourceFormat(_kind, read, has_members=True, in_folder=lambda probe: InFolder.MENTION)

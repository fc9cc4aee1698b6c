"""Output that appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from optmigrate._errors import DestinationError
from optmigrate._urls import Location, Url

PENDING = ".optmigrate-pending"
"""Inside a folder, the files of a complete save that have not all been moved into place yet."""
_GRAPH = "saved_model.pb"


@contextlib.contextmanager
def staged(destination: Location) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder; publish what is written there on success.

    Every file in the scratch folder is renamed into the destination's folder, so a format with
    several files works too. A file that is replaced passes on its mode. A link at the destination
    is replaced, not followed.
    """
    with _scratch(destination, destination.parent) as scratch:
        yield scratch / destination.name
        if isinstance(destination, Url):
            _upload(scratch, destination.parent, ())
        else:
            _flush(scratch)
            _move(scratch, destination.parent)


@contextlib.contextmanager
def staged_folder(folder: Location, obsolete: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files replace those of the same name in `folder` on success.

    The files named in `obsolete` are removed, and all others stay. A folder that exists cannot be
    swapped for another, since it may be a mount point or hold a running job's logs. So one rename
    to `PENDING` makes the save count. If the process is killed while the files move on from there,
    `load_model` still reads the whole save, and the next save completes it.
    """
    is_new = not folder.exists()
    with _scratch(folder, folder.parent if is_new else folder) as scratch:
        (fresh := scratch / "folder").mkdir()
        yield fresh
        if isinstance(folder, Url):
            _upload(fresh, folder, obsolete)
            return
        _flush(fresh)
        if is_new:
            fresh.rename(folder)
            return
        _complete(folder, ())
        try:
            fresh.rename(folder / PENDING)
            _complete(folder, obsolete)
        finally:
            _complete(folder, ())  # Ctrl-C may have come between two files.


@contextlib.contextmanager
def _scratch(destination: Location, inside: Location) -> Iterator[Path]:
    local = inside if isinstance(inside, Path) else None
    try:
        with tempfile.TemporaryDirectory(prefix=".optmigrate-", dir=local) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise DestinationError(
            f"{destination} could not be written: {error.strerror or error}.",
            "Check that its folder exists, is writable and has free space.",
        ) from error


def _files_in(folder: Path) -> list[Path]:
    """Readers start from a checkpoint's `.index`, and servers watch for `saved_model.pb`."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(files, key=lambda path: (path.name == _GRAPH, path.suffix == ".index", path))


def _flush(folder: Path) -> None:
    for path in _files_in(folder):
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())


def _move(written: Path, folder: Path) -> None:
    for path in _files_in(written):
        final = folder / path.relative_to(written)
        final.parent.mkdir(parents=True, exist_ok=True)
        if final.is_file():
            shutil.copymode(final, path)
        path.replace(final)


def _complete(folder: Path, obsolete: Collection[str]) -> None:
    if (pending := folder / PENDING).is_dir():
        for name in obsolete:
            (folder / name).unlink(missing_ok=True)
        _move(pending, folder)
        shutil.rmtree(pending)


def _upload(scratch: Path, folder: Url, obsolete: Collection[str]) -> None:
    """Under hidden names first, since not every file system hides an upload that is under way."""
    written, token = _files_in(scratch), os.urandom(4).hex()
    final = {path: folder / path.relative_to(scratch).as_posix() for path in written}
    partial = {path: u.with_name(f".optmigrate-{token}-{u.name}") for path, u in final.items()}
    try:
        for path, url in partial.items():
            if not url.parent.is_dir():
                url.parent.mkdir()
            url.upload(path)
        for url in (folder / name for name in obsolete):
            if url.is_file():
                url.unlink()
        for path in written:
            partial[path].replace_file(final[path])
            del partial[path]
    finally:
        for url in partial.values():
            with contextlib.suppress(OSError):
                url.unlink()

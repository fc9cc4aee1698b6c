"""Output that appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from optmigrate._errors import DestinationError
from optmigrate._urls import Location, Url


@contextlib.contextmanager
def staged(destination: Location) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder; publish what is written there on success.

    Every file in the scratch folder is renamed into the destination's folder, so a format with
    several files works too. A checkpoint's `.index` goes last, since readers start from it. A file
    that is replaced passes on its mode. A link at the destination is replaced, not followed.
    """
    beside = destination.parent if isinstance(destination, Path) else None
    try:
        with tempfile.TemporaryDirectory(prefix=".optmigrate-", dir=beside) as scratch:
            yield Path(scratch, destination.name)
            if isinstance(destination, Url):
                _upload(Path(scratch), destination.parent)
            else:
                _rename(_index_last(Path(scratch).iterdir()), destination.parent)
    except OSError as error:
        raise DestinationError(
            f"{destination} could not be written: {error.strerror or error}.",
            "Check that its folder exists, is writable and has free space.",
        ) from error


def _index_last(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.suffix == ".index")


def _rename(written: Sequence[Path], folder: Path) -> None:
    for path in written:
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())
    for path in written:
        if (final := folder / path.name).is_file():
            shutil.copymode(final, path)
        path.replace(final)


def _upload(scratch: Path, folder: Url) -> None:
    """Under hidden names first, since not every file system hides an upload that is under way."""
    written = _index_last(path for path in scratch.rglob("*") if path.is_file())
    final = {path: folder / path.relative_to(scratch).as_posix() for path in written}
    partial = {path: url.with_name(f"{scratch.name}-{url.name}") for path, url in final.items()}
    try:
        for path, url in partial.items():
            if url.parent != folder:
                url.parent.mkdir()
            url.upload(path)
        for path in written:
            partial[path].replace_file(final[path])
            del partial[path]
    finally:
        for url in partial.values():
            with contextlib.suppress(OSError):
                url.unlink()

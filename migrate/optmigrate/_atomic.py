"""Output that appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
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
            written = sorted(Path(scratch).iterdir(), key=lambda path: path.suffix == ".index")
            if isinstance(destination, Url):
                _upload(written, destination.parent)
            else:
                _rename(written, destination.parent)
    except OSError as error:
        raise DestinationError(
            f"{destination} could not be written: {error.strerror or error}.",
            "Check that its folder exists, is writable and has free space.",
        ) from error


def _rename(written: Sequence[Path], folder: Path) -> None:
    for path in written:
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())
    for path in written:
        if (final := folder / path.name).is_file():
            shutil.copymode(final, path)
        path.replace(final)


def _upload(written: Sequence[Path], folder: Url) -> None:
    """Under hidden names first, since not every file system hides an upload that is under way."""
    partial = {path: folder / f"{path.parent.name}-{path.name}" for path in written}
    try:
        for path, url in partial.items():
            url.upload(path)
        for path in written:
            partial[path].replace_file(folder / path.name)
            del partial[path]
    finally:
        for url in partial.values():
            with contextlib.suppress(OSError):
                url.unlink()

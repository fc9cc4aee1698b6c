"""Output that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from optmigrate._errors import DestinationError


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yield a path of the same name in a scratch folder; publish what is written there on success.

    Every file in the scratch folder is renamed into the destination's folder, so a format with
    several files works too. A checkpoint's `.index` goes last, since readers start from it. A file
    that is replaced passes on its mode. A link at the destination is replaced, not followed.
    """
    try:
        with tempfile.TemporaryDirectory(prefix=".optmigrate-", dir=destination.parent) as scratch:
            yield Path(scratch, destination.name)
            written = sorted(Path(scratch).iterdir(), key=lambda path: path.suffix == ".index")
            for path in written:
                with path.open("rb+") as stream:
                    os.fsync(stream.fileno())
            for path in written:
                final = destination.with_name(path.name)
                if final.is_file():
                    shutil.copymode(final, path)
                path.replace(final)
    except OSError as error:
        raise DestinationError(
            f"{destination} could not be written: {error.strerror or error}.",
            "Check that its folder exists, is writable and has free space.",
        ) from error

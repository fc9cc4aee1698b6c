"""Put rewritten files in place, each whole or not at all."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from optmigrate._atomic import staged
from optmigrate._errors import DestinationError


@dataclass(frozen=True)
class Change:
    path: Path
    before: bytes | None
    """None for a new file."""
    after: bytes


def write(changes: Sequence[Change]) -> None:
    """Nothing is replaced until every new file is on disk, so a full disk changes none."""
    with ExitStack() as stack:
        for change in changes:
            scratch = stack.enter_context(staged(change.path))
            with scratch.open("wb") as stream:
                stream.write(change.after)
                stream.flush()
                os.fsync(stream.fileno())
            if (change.path.read_bytes() if change.path.exists() else None) != change.before:
                raise DestinationError(
                    f"{change.path} changed while it was being rewritten.",
                    "Nothing was written; run the command again.",
                )
            if hasattr(os, "chown") and change.before is not None:
                owner = change.path.stat()
                with suppress(PermissionError):
                    os.chown(scratch, owner.st_uid, owner.st_gid)

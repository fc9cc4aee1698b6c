"""The exceptions that optmigrate raises. The command line shows each without a traceback."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from optmigrate._text import shown

DISK_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
WEIGHTS_ONLY = "--weights-only converts the weights alone."
"""The remedy for any trouble with a saved optimizer."""


class OptmigrateError(Exception):
    """The base class: `cause` names the thing and what is wrong, `remedy` the way out."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        self.cause, self.remedy = shown(cause), shown(remedy)
        super().__init__(self.cause, self.remedy)

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class UsageError(OptmigrateError):
    """An argument or option is wrong or missing."""


class SourceError(OptmigrateError):
    """A file is missing, damaged, past a limit, or of a kind that is not read."""


class MissingSourceError(SourceError, FileNotFoundError):
    """There is no such file. Scripts that catch `OSError` around a load keep working."""


class UnsafeSourceError(SourceError):
    """Reading the file would run code from it, or open something outside it."""


class ModelError(OptmigrateError):
    """The saved architecture cannot be rebuilt in Keras 3."""


class MismatchError(OptmigrateError, ValueError):
    """The saved state does not fit the model or optimizer, or fits in more than one way."""


class DestinationError(OptmigrateError):
    """The output cannot be written."""


class MigrationWarning(UserWarning):
    """Something was assumed, changed or left behind. The command line prints these as notes."""

    def __str__(self) -> str:
        return shown(super().__str__())


def damaged(path: Path | str, detail: object) -> SourceError:
    text = " ".join(str(detail).split()).rstrip(".")[:300]
    return SourceError(
        f"{path} is damaged or cut short: {text}.",
        "Copy or download it again, or use an earlier checkpoint.",
    )


@contextmanager
def reported_as(kind: type[OptmigrateError], what: str, remedy: str) -> Iterator[None]:
    """Turn whatever Keras or the user's code raises into `kind`, except for a full disk."""
    try:
        yield
    except OptmigrateError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise
        text = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:400].rstrip(".")
        raise kind(f"{what} ({type(error).__name__}: {text}).", remedy) from error

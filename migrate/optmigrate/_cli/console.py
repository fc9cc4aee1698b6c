"""What the commands print: results on standard output, messages on standard error."""

import re
import sys

from optmigrate._errors import OptmigrateError

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def result(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"  # A pipe on Windows takes only one code page.
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def message(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_error(error: OptmigrateError) -> None:
    message(f"error: {error.cause}")
    if error.remedy:
        message(f"       {error.remedy}")

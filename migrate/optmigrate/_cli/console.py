"""What the commands print: results on standard output, messages on standard error."""

import sys

from optmigrate._errors import OptmigrateError
from optmigrate._text import printable, shown, without_secrets


def line(text: str = "") -> None:
    """Print one line. Control characters, as in a name from a file, are spelt out."""
    _print(without_secrets(text))


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # A pipe on Windows takes only one code page.
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def result(text: str = "") -> None:
    """A block of lines, such as JSON or a diff."""
    for part in text.split("\n"):
        _print(part)


def message(text: str) -> None:
    print(shown(text), file=sys.stderr)


def show_error(error: OptmigrateError) -> None:
    message(f"error: {error.cause}")
    if error.remedy:
        message(f"       {error.remedy}")


def code(data: bytes) -> None:
    """The user's own code goes out byte for byte, except to a terminal."""
    if sys.stdout.isatty():
        result(data.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"))
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

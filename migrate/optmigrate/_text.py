"""Text from a file, or a file's name, stays text wherever it is shown."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with control characters spelt out, so that it can drive no terminal or CI log."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)

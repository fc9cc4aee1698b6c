"""Text from a file, or a file's name, stays text wherever it is shown."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_USER = re.compile(r"://[^\s/]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?\S*[^\s.,:;)`'\"]")


def printable(text: str) -> str:
    """One line, with control characters spelt out, so that it can drive no terminal or CI log."""
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def without_secrets(text: str) -> str:
    """Hide the user, the password and the query of each URL, since they can hold a token."""
    text = _USER.sub("://...@", text)
    return _QUERY.sub(r"\1?...", text)


def shown(text: str) -> str:
    """A line of a message or a report, as it may reach a terminal or a log."""
    return printable(without_secrets(text))


def with_line_feeds(text: str) -> str:
    """The line ends of Windows and of classic Mac OS become those of Unix."""
    return re.sub(r"\r\n?", "\n", text)

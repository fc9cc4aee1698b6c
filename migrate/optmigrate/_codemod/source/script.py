"""A Python file as text that can be edited and turned back into the same bytes."""

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


class UnreadableError(Exception):
    """The file is left as it is, for this reason."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line


@dataclass(frozen=True)
class Segment:
    """A stretch of `SourceText.text` that is stored in one piece: a whole script, or a cell."""

    start: int
    end: int
    cell: int | None = None


def without_lone_returns(code: str) -> str:
    """The line ends of classic Mac OS become line feeds."""
    return re.sub(r"\r(?!\n)", "\n", code) if "\r" in code else code


def parse(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Such as the user's invalid escape sequences.
            return ast.parse(without_lone_returns(code))
    except SyntaxError as error:
        raise UnreadableError(
            f"it is not valid Python 3 ({error.msg})", error.lineno or 1
        ) from None
    except ValueError as error:
        raise UnreadableError(f"it is not valid Python 3 ({error})") from None
    except (RecursionError, MemoryError):
        raise UnreadableError("it is nested too deeply for Python's parser") from None


class SourceText:
    text: str
    code: str
    """`text` with what is not Python blanked out, character for character."""
    segments: Sequence[Segment]
    skipped: Sequence[tuple[Segment, UnreadableError]] = ()
    """The cells that could not be parsed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UnreadableError("it is saved as UTF-16, which Python does not read")
        try:
            head = io.BytesIO(re.sub(rb"\r(?!\n)", b"\n", data[:4096]).rpartition(b"\n")[0])
            self.encoding = tokenize.detect_encoding(head.readline)[0]
            if data.startswith(b"\xef\xbb\xbf"):
                self.encoding = "utf-8-sig"
            self.text = self.code = data.decode(self.encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise UnreadableError(f"its encoding is wrong or not declared ({error})") from None
        self.segments = [Segment(0, len(self.text))]

    def encode(self, texts: Sequence[str]) -> bytes:
        """The file's bytes with these texts in place of its segments."""
        if self.text.encode(self.encoding) != self.data:
            raise UnreadableError(f"writing it as {self.encoding} would change other characters")
        return texts[0].encode(self.encoding)

    def segment_at(self, offset: int) -> Segment:
        return self.segments[bisect_right(self.segments, offset, key=lambda s: s.start) - 1]

"""A notebook as one module. Only the strings of changed lines are replaced in its JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from optmigrate._codemod.source.script import Segment, SourceText, UnreadableError, parse

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PYTHON_CELL_MAGIC = re.compile(r"%%(?:time|timeit|capture|prun|debug)\b")
_TIMED = re.compile(r"(\s*(?:\w+\s*=\s*)?)(%(?:time|timeit|prun)(?:\s+-\w+(?:\s+\d+)?)*\s+)")
_MAGIC = re.compile(
    r"""(\s*(?:[\w.,\s]+=\s*(?=[%!]))?)
    (?:[%!?]|[\w.*]+\?\??\s*$
      |(?:pip3?|conda|cd|ls|pwd|cat|cp|mv|rm|mkdir|env|run|matplotlib|load_ext|tensorboard)\s)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Stored:
    """Where a cell's source stands in the JSON, and each of its strings if it is a list."""

    start: int
    end: int
    lines: Sequence[tuple[int, int]]


def _children(text: str, start: int) -> Iterator[tuple[str | int, int, int]]:
    """The key or index, start and end of each member of the object or array at `start`."""
    at, index = _skip(text, start + 1), 0
    while text[at] not in "]}":
        key: str | int = index
        if text[start] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = _skip(text, at)
        end = _DECODER.raw_decode(text, at)[1]
        yield key, at, end
        at, index = _skip(text, end), index + 1


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    assert gap is not None
    return gap.end()


def _cells(text: str, start: int) -> Iterator[int]:
    for key, at, _ in _children(text, start):
        if key == "cells":
            yield from (cell for _, cell, _ in _children(text, at))
        elif key == "worksheets":  # nbformat 3
            for _, sheet, _ in _children(text, at):
                yield from _cells(text, sheet)


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _mask(cell: str) -> str:
    """Blank out the magics. The parser finds them, so `% x` inside brackets is safe."""
    lines = _LINE.findall(cell)
    first = next((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), None)
    if first is not None and lines[first].lstrip().startswith("%%"):
        if re.match(r"\s*%%(?:write)?file\s.*\.py\b", lines[first]):
            raise UnreadableError("it writes a script, which has to be rewritten as a file")
        if not _PYTHON_CELL_MAGIC.match(lines[first].lstrip()):
            return _blank(cell)
        lines[first] = _blank(lines[first])
    while True:
        try:
            parse("".join(lines))
            return "".join(lines)
        except UnreadableError as error:
            at = min(error.line, len(lines)) - 1
            if timed := _TIMED.match(lines[at]):
                filler = "" if "=" in timed[1] else "0;"
                lines[at] = timed[1] + filler.ljust(len(timed[2])) + lines[at][timed.end() :]
            elif magic := _MAGIC.match(lines[at]):
                last = at
                while lines[last].rstrip().endswith("\\") and last + 1 < len(lines):
                    last += 1
                lines[at + 1 : last + 1] = map(_blank, lines[at + 1 : last + 1])
                lines[at] = magic[1] + "0" + _blank(lines[at][len(magic[1]) + 1 :])
            else:
                raise


class Notebook(SourceText):
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.encoding = json.detect_encoding(data)
        if self.encoding == "utf-16":  # Python would write the byte order of this machine.
            self.encoding = "utf-16-le" if data.startswith(b"\xff\xfe") else "utf-16-be"
        try:
            self._json = data.decode(self.encoding)
            cells = list(self._read())
        except (ValueError, RecursionError) as error:
            reason = f"it is not valid JSON ({error})"
            raise UnreadableError(reason, getattr(error, "lineno", 1)) from None
        except (AttributeError, IndexError, KeyError, TypeError):
            raise UnreadableError("it is JSON, but not a Jupyter notebook") from None

        texts, codes, segments, skipped = [], [], [], []
        self._stored = [stored for _, _, stored in cells]
        offset = 0
        for number, text, _ in cells:
            segment = Segment(offset, offset + len(text), number)
            try:
                code = _mask(text)
            except UnreadableError as error:
                code = _blank(text)
                skipped.append((segment, error))
            segments.append(segment)
            texts.append(f"{text} \n")  # The space keeps a last CR from joining the LF.
            codes.append(f"{code} \n")
            offset += len(texts[-1])
        self.text, self.code = "".join(texts), "".join(codes)
        self.segments, self.skipped = segments or [Segment(0, 0)], skipped

    def _read(self) -> Iterator[tuple[int, str, _Stored]]:
        text = self._json
        body = text.lstrip("\ufeff")
        document = json.loads(body)
        if "cells" not in document and "worksheets" not in document:
            raise KeyError("cells")
        metadata = document.get("metadata") or {}
        language = (metadata.get("kernelspec") or {}).get("language") or "python"
        if not language.lower().startswith("python"):
            return
        for number, cell in enumerate(_cells(text, _skip(text, len(text) - len(body))), 1):
            if text[cell] != "{":
                raise TypeError("a cell is no object")
            members = {key: (start, end) for key, start, end in _children(text, cell)}
            span = members.get("source") or members.get("input")
            kind = json.loads(text[slice(*members["cell_type"])])
            if kind not in ("code", "markdown", "raw", "heading"):
                raise UnreadableError(f"cell {number} is of the unknown type {kind!r}")
            if span and kind == "code":
                listed = text[span[0]] == "["
                lines = [(s, e) for _, s, e in _children(text, span[0])] if listed else []
                yield number, "".join(json.loads(text[slice(*span)])), _Stored(*span, lines)

    def encode(self, texts: Sequence[str]) -> bytes:
        pieces, at = [], 0
        for segment, stored, text in zip(self.segments, self._stored, texts, strict=False):
            if text != self.text[segment.start : segment.end]:
                pieces += [self._json[at : stored.start], self._dump(stored, text)]
                at = stored.end
        return "".join([*pieces, self._json[at:]]).encode(self.encoding)

    def _dump(self, stored: _Stored, text: str) -> str:
        old = self._json
        escaped = old.isascii()
        if not stored.lines:
            return json.dumps(text, ensure_ascii=escaped)
        if not text:
            return "[]"
        written = {json.loads(old[start:end]): old[start:end] for start, end in stored.lines}
        opening, closing = (
            old[stored.start : stored.lines[0][0]],
            old[stored.lines[-1][1] : stored.end],
        )
        several = len(stored.lines) > 1
        comma = old[stored.lines[0][1] : stored.lines[1][0]] if several else f",{opening[1:]}"
        lines = [written.get(x) or json.dumps(x, ensure_ascii=escaped) for x in _LINE.findall(text)]
        return opening + comma.join(lines) + closing


def read_source(name: str, data: bytes) -> SourceText:
    """A notebook is known by its name or, on standard input, by its content."""
    if name.lower().endswith(".ipynb") or (
        name == "-" and re.match(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat)"', data)
    ):
        return Notebook(data)
    return SourceText(data)

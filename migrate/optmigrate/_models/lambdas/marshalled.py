"""Read a marshalled function of Python 2.7 to 3.11 as data.

The `marshal` module reads only the running Python's layout, and can crash on any other.
"""

import base64
import binascii
import io
import struct
from dataclasses import dataclass
from typing import Any


class Unreadable(Exception):
    """The message completes "cannot be translated: "."""


@dataclass(frozen=True)
class Code:
    python: tuple[int, int]
    """The first version with this instruction format: 2.7, 3.4, 3.6 or 3.11."""
    argument_count: int
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    local_names: tuple[str, ...]


_SINGLETONS = {"N": None, "T": True, "F": False, ".": Ellipsis}
_MAX_DEPTH = 20


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.stream = io.BytesIO(data)
        self.references: list[Any] = []
        self.interned: list[str] = []

    def unpack(self, layout: str) -> Any:
        return struct.unpack(f"<{layout}", self.stream.read(struct.calcsize(f"<{layout}")))[0]

    def value(self, depth: int = 0) -> Any:
        tag = self.unpack("B")
        slot = len(self.references)
        if tag & 0x80:
            self.references.append(None)
        value = self._untagged(chr(tag & 0x7F), depth)
        if tag & 0x80:
            self.references[slot] = value
        return value

    def _untagged(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in "iIg":
            return self.unpack({"i": "i", "I": "q", "g": "d"}[kind])
        if kind in "rR":
            return (self.references if kind == "r" else self.interned)[self.unpack("i")]
        if kind in "()" and depth < _MAX_DEPTH:
            length = self.unpack("B" if kind == ")" else "I")
            return tuple(self.value(depth + 1) for _ in range(length))
        if kind in "stuaAzZ":
            # Latin-1 keeps every byte, and Python 2 has one type for names and instructions.
            text = self.stream.read(self.unpack("B" if kind in "zZ" else "I")).decode("latin-1")
            if kind == "t":
                self.interned.append(text)
            return text
        raise Unreadable("it holds an inner function, or a constant of an unusual type")


def read_code(text: str) -> Code:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):  # Before Keras 2.1.2, one character for each byte.
        data = text.encode("raw_unicode_escape")
    try:
        return _code(data)
    except (struct.error, IndexError, StopIteration, AttributeError, TypeError) as error:
        raise Unreadable("it is damaged") from error


def _code(data: bytes) -> Code:
    # The number of integers before the instructions grew from version to version.
    integers = next(n for n in (4, 5, 6) if chr(data[1 + 4 * n] & 0x7F) in "st")
    reader = _Reader(data[1 + 4 * integers :])
    if data[0] & 0x80:
        reader.references.append(None)
    instructions = reader.value().encode("latin-1")
    constants, names, local_names = reader.value(), reader.value(), reader.value()
    if integers == 4:
        python = (2, 7)
    elif instructions[-1] != 0:
        python = (3, 4)
    else:
        python = (3, 11) if instructions[0] in (149, 151) else (3, 6)
    return Code(python, data[1], instructions, constants, names, local_names)

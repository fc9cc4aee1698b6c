"""List an HDF5 file in the plain form that Keras writes, without the HDF5 library.

The library takes 0.2 ms for each group and dataset, and needs a process of its own. This follows
"HDF5 File Format Specification Version 1.1" for what h5py writes by default: version 1 object
headers, groups as B-trees, contiguous arrays of numbers, and attributes that are strings. At
anything else, damage included, it gives up, and `hdf5_worker` decides.
"""

import math
from collections.abc import Iterator
from struct import Struct
from struct import error as StructError
from typing import IO, Any

_SUPERBLOCK = Struct("<8xB4xBB9xQ8xQ16xQ")
_HEADER = Struct("<B7xI4x")
_MESSAGE = Struct("<HHB3x")
_TWO_NUMBERS = Struct("<QQ")
_LOCAL_HEAP = Struct("<5s3xQ8xQ")
_TREE = Struct("<5sBH16x")
_CHILD = Struct("<8xQ")
_SYMBOLS = Struct("<6sH")
_SYMBOL = Struct("<QQI20x")
_CONTIGUOUS = Struct("<2sQQ")
_ATTRIBUTE = Struct("<BxHHH")
_GLOBAL_HEAP = Struct("<5s3xQ")
_HEAP_OBJECT = Struct("<H6xQ")
_STRING_REFERENCE = Struct("<IQI")

# The types of the messages in an object's header.
_SHAPE, _TYPE, _LAYOUT, _AN_ATTRIBUTE, _CONTINUATION, _MEMBERS = 0x1, 0x3, 0x8, 0xC, 0x10, 0x11
_WITHOUT_EFFECT = frozenset({0x0, 0x4, 0x5, 0xE, 0x12})  # Padding, fill values and times.
_IS_SHARED = 0x2
_NOWHERE = 2**64 - 1
_MOST_BYTES = 256 << 20
_NUMBERS = {
    bytes.fromhex("11200f00 02000000 0000 1000 0a05000a 0f000000 00000000"): "<f2",
    bytes.fromhex("11201f00 04000000 0000 2000 17080017 7f000000 00000000"): "<f4",
    bytes.fromhex("11203f00 08000000 0000 4000 340b0034 ff030000 00000000"): "<f8",
    bytes.fromhex("10080000 04000000 0000 2000 00000000"): "<i4",
    bytes.fromhex("10080000 08000000 0000 4000 00000000"): "<i8",
    bytes.fromhex("10000000 01000000 0000 0800 00000000"): "|u1",
}
"""The whole message of each type that weights have, and NumPy's name for it."""


class _NotClassic(Exception):
    pass


def listing(file: IO[bytes], start: int, size: int) -> dict[str, Any] | None:
    """What `hdf5_worker` would answer for `size` bytes at `start`, or None if it has to."""
    try:
        return _File(file, start, size).listing()
    except (_NotClassic, StructError, LookupError, ValueError, OSError):
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _NotClassic


def _padded(size: int) -> int:
    return (size + 7) & ~7


class _File:
    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size = file, start, size
        self._allowance = min(8 * size, _MOST_BYTES)
        """The bytes that may still be read or made. It ends any loop in the file's pointers."""
        self._shapes: dict[bytes, tuple[int, ...]] = {}
        self._heaps: dict[int, dict[int, bytes]] = {}

    def _read(self, address: int, count: int) -> bytes:
        self._allowance -= count + 8
        if self._allowance < 0 or address + count > self._size:
            raise _NotClassic
        self._file.seek(self._start + address)
        return self._file.read(count)

    def listing(self) -> dict[str, Any]:
        version, *sizes, base, end, root = _SUPERBLOCK.unpack(self._read(0, _SUPERBLOCK.size))
        _require(version == base == 0 and sizes == [8, 8] and end <= self._size)
        groups, datasets = {}, {}
        queue, seen = [("", *self._object(root))], {root}
        while queue:
            prefix, messages, attributes = queue.pop()
            groups[prefix.rstrip("/")] = dict(map(self._attribute, attributes))
            for name, address in self._members(messages[_MEMBERS]):
                path, (messages, attributes) = prefix + name, self._object(address)
                self._allowance -= len(path)
                if _MEMBERS in messages:
                    _require(address not in seen)
                    seen.add(address)
                    queue.append((f"{path}/", messages, attributes))
                else:
                    datasets[path] = self._dataset(messages)
        return {"groups": groups, "datasets": datasets}

    def _object(self, address: int) -> tuple[dict[int, bytes], list[bytes]]:
        """The messages of an object's header by their type, and its attributes."""
        version, size = _HEADER.unpack(self._read(address, _HEADER.size))
        _require(version == 1)
        messages, attributes, blocks = {}, [], [(address + _HEADER.size, size)]
        for place, size in blocks:
            block, end = self._read(place, size), 0
            while end < size:
                kind, length, flags = _MESSAGE.unpack_from(block, end)
                start, end = end + 8, end + 8 + length
                if kind in _WITHOUT_EFFECT:
                    continue
                if flags & _IS_SHARED or end > size:
                    raise _NotClassic
                if kind in (_SHAPE, _TYPE, _LAYOUT, _MEMBERS):
                    messages[kind] = block[start:end]
                elif kind == _AN_ATTRIBUTE:
                    attributes.append(block[start:end])
                else:
                    _require(kind == _CONTINUATION)
                    blocks.append(_TWO_NUMBERS.unpack_from(block, start))
        return messages, attributes

    def _members(self, message: bytes) -> Iterator[tuple[str, int]]:
        """A tree leads to tables of symbols, whose names lie in the group's heap."""
        tree, heap = _TWO_NUMBERS.unpack_from(message)
        sign, size, place = _LOCAL_HEAP.unpack(self._read(heap, _LOCAL_HEAP.size))
        _require(sign == b"HEAP\0")
        names, nodes, level = self._read(place, size), [tree], 1
        while level and nodes:
            parents, nodes = nodes, []
            for node in parents:
                sign, level, count = _TREE.unpack(self._read(node, _TREE.size))
                _require(sign == b"TREE\0")
                children = self._read(node + _TREE.size, count * _CHILD.size)
                nodes += [child for (child,) in _CHILD.iter_unpack(children)]
        for node in nodes:
            sign, count = _SYMBOLS.unpack(self._read(node, _SYMBOLS.size))
            _require(sign == b"SNOD\1\0")
            symbols = self._read(node + _SYMBOLS.size, count * _SYMBOL.size)
            for at, address, cached in _SYMBOL.iter_unpack(symbols):
                _require(cached < 2 and at < size)  # 2 is a soft link.
                yield names[at : names.index(0, at)].decode(), address

    def _shape(self, message: bytes) -> tuple[int, ...]:
        if (shape := self._shapes.get(message)) is None:
            _require(message[0] == 1)
            shape = self._shapes[message] = Struct(f"<8x{message[1]}Q").unpack_from(message)
        return shape

    def _dataset(self, messages: dict[int, bytes]) -> list[Any]:
        form, offset, stored = _CONTIGUOUS.unpack_from(messages[_LAYOUT])
        _require(form == b"\3\1")
        place = [None, 0] if offset == _NOWHERE or not stored else [offset, stored]
        return [self._shape(messages[_SHAPE]), _NUMBERS[messages[_TYPE]], *place]

    def _attribute(self, message: bytes) -> tuple[str, str | list[str]]:
        version, *sizes = _ATTRIBUTE.unpack_from(message)
        _require(version == 1)
        parts, at = [], _ATTRIBUTE.size
        for size in sizes:
            parts.append(message[at : at + size])
            at += _padded(size)
        name, kind, shape = parts[0].rstrip(b"\0"), parts[1], self._shape(parts[2])
        count, width = math.prod(shape), int.from_bytes(kind[4:8], "little")
        data = message[at : at + count * width]
        _require(width and len(data) == count * width)
        if not count:
            return name.decode(), []
        if kind[0] == 0x13 and kind[1] & 0xF < 2:  # Strings of one length, ended by zeros.
            texts = [data[i : i + width].partition(b"\0")[0] for i in range(0, len(data), width)]
        else:
            _require(kind[0] == 0x19 and kind[1] & 0xF == 1)  # Strings of any length.
            texts = [self._string(*one) for one in _STRING_REFERENCE.iter_unpack(data)]
        return name.decode(), [text.decode() for text in texts] if shape else texts[0].decode()

    def _string(self, length: int, address: int, number: int) -> bytes:
        if address not in self._heaps:
            sign, size = _GLOBAL_HEAP.unpack(self._read(address, _GLOBAL_HEAP.size))
            _require(sign == b"GCOL\1")
            block, at, objects = self._read(address, size), _GLOBAL_HEAP.size, {}
            while at + _HEAP_OBJECT.size <= size and block[at : at + 2] != b"\0\0":
                key, used = _HEAP_OBJECT.unpack_from(block, at)
                at += _HEAP_OBJECT.size
                objects[key], at = block[at : at + used], at + _padded(used)
            self._heaps[address] = objects
        text = self._heaps[address][number]
        self._allowance -= length
        _require(len(text) == length and self._allowance > 0 and 0 not in text)
        return text

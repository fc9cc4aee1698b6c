"""Nested lists, dicts, dataclasses and arrays, in files that any Python and NumPy can read.

The outline is a .json file. Its arrays, if it has any, are in an .npz file of the same name.
"""

from __future__ import annotations

import dataclasses
import json
import os
from typing import Any, Iterable

import numpy as np

_MARKS = _ARRAY, _PAIRS, _CLASS = "__array__", "__pairs__", "__class__"
_PLAIN_DTYPES = {"O": "S", "V": "float32"}
"""NumPy would pickle Python's strings, and an old NumPy has no bfloat16."""


def save(stem: str, value: object) -> None:
    arrays: dict[str, Any] = {}

    def plain(item: object) -> object:
        if isinstance(item, np.ndarray):
            key = f"a{len(arrays)}"
            arrays[key] = item.astype(_PLAIN_DTYPES.get(item.dtype.kind, item.dtype), copy=False)
            return {_ARRAY: key}
        if dataclasses.is_dataclass(item):
            return {_CLASS: [type(item).__name__, plain(vars(item))]}
        if isinstance(item, dict):
            if all(isinstance(key, str) and key not in _MARKS for key in item):
                return {key: plain(one) for key, one in item.items()}
            return {_PAIRS: [[key, plain(one)] for key, one in item.items()]}
        return [plain(one) for one in item] if isinstance(item, (list, tuple)) else item

    with open(stem + ".part", "w") as stream:
        json.dump(plain(value), stream)
    if arrays:
        np.savez(stem + ".npz", **arrays)
    os.replace(stem + ".part", stem + ".json")  # The other process may be reading it.


def exists(stem: str) -> bool:
    return os.path.exists(stem + ".json")


def load(stem: str, classes: Iterable[type] = ()) -> Any:
    """`classes` are the dataclasses that the value may hold. Tuples come back as lists."""
    by_name = {cls.__name__: cls for cls in classes}
    arrays: dict[str, np.ndarray] = {}
    if os.path.exists(stem + ".npz"):
        with np.load(stem + ".npz", allow_pickle=False) as stored:
            arrays.update(stored)

    def live(item: dict[str, Any]) -> object:
        if _CLASS in item:
            name, fields = item[_CLASS]
            return by_name[name](**fields)
        return arrays[item[_ARRAY]] if _ARRAY in item else dict(item.get(_PAIRS, item))

    with open(stem + ".json") as stream:
        return json.load(stream, object_hook=live)

"""A side's record: a line of JSON for each event, and the events' arrays in files beside it."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

import numpy as np

_EVENTS = "events.jsonl"
OUTPUT_SAMPLE = 4096
_SHARE_OF_A_VARIABLE = 1 / 16
_FEWEST_ELEMENTS = 10240
"""Both are for all the steps of a stretch together, so that more steps need no more disk."""
_FEWEST_IN_A_STEP, _MOST_IN_A_STEP = 16, 16384


def sample_size(size: int, steps: int) -> int:
    """How many elements of a variable of this size are recorded in each step."""
    in_all = max(int(size * _SHARE_OF_A_VARIABLE), _FEWEST_ELEMENTS)
    return min(max(in_all // max(steps, 20), _FEWEST_IN_A_STEP), _MOST_IN_A_STEP)


def positions(size: int, count: int) -> np.ndarray:
    """All the elements of a small array, or the same scattered ones of any array of its size."""
    if size <= count:
        return np.arange(size)
    # The golden ratio spreads them evenly, without falling in step with rows or columns.
    return (np.arange(count) * 0.6180339887498949 % 1 * size).astype("int64")


def sample(array: Any, count: int) -> np.ndarray:
    flat = np.ravel(array)
    return flat[positions(flat.size, count)].astype("float32")


class Record:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._lock = threading.Lock()

    def add(self, kind: str, **fields: Any) -> None:
        """Each event is on disk at once, since a side ends without cleaning up."""
        with self._lock, open(os.path.join(self.folder, _EVENTS), "a") as stream:
            stream.write(json.dumps(dict(fields, kind=kind)) + "\n")

    def events(self, kind: str) -> list[dict[str, Any]]:
        path = os.path.join(self.folder, _EVENTS)
        if not os.path.exists(path):
            return []
        with open(path) as stream:
            events = [json.loads(line) for line in stream if line.endswith("\n")]
        return [event for event in events if event["kind"] == kind]

    def store(self, name: str, arrays: dict[str, Any]) -> None:
        np.savez(self._file(name), **arrays)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        if not os.path.exists(self._file(name)):
            return {}
        with np.load(self._file(name)) as stored:
            return dict(stored)

    def _file(self, name: str) -> str:
        return os.path.join(self.folder, name + ".npz")

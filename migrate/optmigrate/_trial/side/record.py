"""A side's record: a line of JSON for each event, and the events' arrays in files beside it."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

import numpy as np

_EVENTS = "events.jsonl"
STEP_SAMPLE = 16384
SNAPSHOT_SAMPLE = 512


def sample(array: Any, size: int) -> np.ndarray:
    """The whole of a small array, or the same scattered elements of any large one of its shape."""
    flat = np.ravel(array)
    if flat.size > size:
        # The golden ratio spreads them evenly, without falling in step with rows or columns.
        flat = flat[(np.arange(size) * 0.6180339887498949 % 1 * flat.size).astype("int64")]
    return flat.astype("float32")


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

"""Generators and Sequences that give the same batches, however far a release reads ahead."""

from __future__ import annotations

import copy
import itertools
import threading
from typing import Any, Iterator

from ..._reference.portable.patching import wrap
from .streams import own_streams

_PEEKED = 2
"""The releases read none, one or two batches of a Sequence beforehand, to learn their shapes."""

_peeked: dict[int, dict[int, Any]] = {}
_generators: dict[int, Buffered] = {}


def is_sequence(data: Any) -> bool:
    return all(hasattr(data, name) for name in ("__getitem__", "__len__", "on_epoch_end"))


def is_generator(data: Any) -> bool:
    from_tensorflow = type(data).__module__.startswith("tensorflow.python.data")
    return hasattr(data, "__next__") and not (is_sequence(data) or from_tensorflow)


def steady(sequence: Any) -> None:
    _peeked[id(sequence)] = {}
    wrap(type(sequence), "__getitem__", _get_batch)
    wrap(type(sequence), "on_epoch_end", _end_epoch)


def _get_batch(real: Any, sequence: Any, index: Any) -> Any:
    peeked = _peeked.get(id(sequence))
    if peeked is None or not hasattr(index, "__index__") or index < 0:
        return real(sequence, index)
    if index in peeked:
        return copy.deepcopy(peeked[index])
    with own_streams(0, int(index)):
        batch = real(sequence, index)
    if index < _PEEKED:
        peeked[index] = copy.deepcopy(batch)
    return batch


def _end_epoch(real: Any, sequence: Any, *args: Any, **kwargs: Any) -> Any:
    _peeked.get(id(sequence), {}).clear()
    with own_streams(0):
        return real(sequence, *args, **kwargs)


class Buffered:
    """Keeps the batches that were read ahead, so that the next `fit` begins with them."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator
        self._number = len(_generators) + 1
        self._lock = threading.Lock()
        self._batches: dict[int, Any] = {}
        self._made = self._used = 0

    @classmethod
    def of(cls, generator: Any) -> Buffered:
        if id(generator) not in _generators:
            _generators[id(generator)] = cls(generator)
        return _generators[id(generator)]

    def read(self, cycle: int | None = None) -> Iterator[Any]:
        """The batches not yet trained on; with `cycle`, the first so many of them over and over."""
        first = self._used
        for offset in itertools.cycle(range(cycle)) if cycle else itertools.count():
            with self._lock:
                if first + offset == self._made and not self._make():
                    return
                batch = self._batches.get(first + offset)
            if batch is not None:
                yield batch

    def _make(self) -> bool:
        with own_streams(self._number, self._made):
            batch = next(self._generator, None)
        if batch is not None:
            self._batches[self._made] = copy.deepcopy(batch)  # A generator may reuse its arrays.
            self._made += 1
        return batch is not None

    def mark_one_used(self) -> None:
        with self._lock:
            self._batches.pop(self._used, None)
            self._used += 1

"""Switches tf.data's shuffling off, and says how the training data would have been shuffled."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow as tf

from ..._reference.portable.patching import calling_module, is_library, wrap
from . import batches
from .progress import Progress, length_of

_MARK = "_optmigrate_shuffling"
_NOT_SHUFFLED = {"what is shuffled": "nothing"}


def install(progress: Progress) -> None:
    def iterate(real: Any, dataset: Any) -> Any:
        if not is_library(calling_module()):
            progress.shuffling = _of_dataset(dataset)
        return real(dataset)

    for dataset in (tf.compat.v1.data.Dataset, tf.compat.v2.data.Dataset):
        wrap(dataset, "shuffle", _mark)
        wrap(dataset, "__iter__", iterate)


def of_fit(data: Any, shuffle: Any) -> dict[str, Any] | None:
    """`shuffle` is `fit`'s argument. A generator's own shuffling is not switched off."""
    if isinstance(data, tf.compat.v2.data.Dataset):
        return _of_dataset(data)
    if shuffle is not None and not shuffle:
        return _NOT_SHUFFLED
    if batches.is_generator(data):
        return None
    return _shuffled("batches" if shuffle == "batch" or batches.is_sequence(data) else "samples")


def _shuffled(what: str, buffer: Any = "all", anew: bool = True) -> dict[str, Any]:
    return {
        "what is shuffled": what,
        "the size of the shuffle buffer": buffer,
        "whether each epoch is shuffled anew": anew,
    }


def _mark(
    real: Any,
    dataset: Any,
    buffer_size: Any,
    seed: Any = None,
    reshuffle_each_iteration: bool | None = None,
    name: str | None = None,
) -> Any:
    size, length = tf.get_static_value(buffer_size), length_of(dataset)
    buffer: Any = None if size is None or is_library(calling_module()) else int(size)
    if buffer and (buffer < 0 or buffer >= (length or buffer + 1)):
        buffer = "all"
    is_batched = any("Batch" in type(part).__name__ for part in _parts(dataset))
    marked = dataset.skip(0)
    anew = reshuffle_each_iteration is not False
    setattr(marked, _MARK, _shuffled("batches" if is_batched else "samples", buffer, anew))
    return marked


def _of_dataset(dataset: Any) -> dict[str, Any]:
    marks = [vars(part)[_MARK] for part in _parts(dataset) if _MARK in vars(part)]
    of_samples = [mark for mark in marks if mark["what is shuffled"] == "samples"]
    return (of_samples or marks or [_NOT_SHUFFLED])[0]


def _parts(dataset: Any) -> Iterator[Any]:
    yield dataset
    for source in dataset._inputs():
        yield from _parts(source)

"""Which batches each epoch gets, from arrays, a generator or a Sequence.

A feed takes the place of Keras 3's epoch iterator. That one builds a `tf.data` pipeline at every
call, repeats a generator's first batches, and cuts an epoch short where a Sequence starts over.
"""

import contextlib
import itertools
import math
import multiprocessing
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np
from keras import tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._model.backend_batches import as_tensors, execution
from optcompat._model.on_disk import OnDisk
from optcompat._model.seeds import FromTensorFlow

_END = object()
_WORTH_A_THREAD = 1 << 20
"""The bytes in a batch of arrays from which it pays to gather it during the step before."""
_SHUFFLING = FromTensorFlow()


class Feed:
    """Subclasses give `_epoch`. The public members are those that Keras's loops use."""

    reads_ahead = True

    def __init__(self, model: Any, steps: int | None, era: Era) -> None:
        self._model = model
        self._era = era
        self.num_batches = steps
        self.epochs_left = 0
        """Set for training data, whose end stops `fit`."""
        self.batch_size: int | None = None
        """The number of samples in the latest batch."""
        self._glanced: Iterator[list[Any]] | None = None
        """The whole of an epoch of which only the first step has been taken."""
        self._resumed: Iterator[list[Any]] | None = None

    def _epoch(self) -> Iterator[Any]:
        raise NotImplementedError

    @property
    def _keeps_only_the_last_loss(self) -> bool:
        """Keras 2.3's `evaluate_generator` did, so callbacks saw that as the `val_loss`."""
        is_evaluating = self.epochs_left <= 0 and self._model.compiled
        return (
            self._era.has(Trait.LAST_LOSS_OF_GENERATOR)
            and is_evaluating
            and not isinstance(self, ArrayFeed)
        )

    def reset(self) -> None:
        """On JAX and torch, Keras builds the model on a first batch, which must not be lost."""
        self._resumed, self._glanced = self._resumed or self._glanced, None

    @property
    def data_adapter(self) -> SimpleNamespace:
        """Some releases take that first batch from here."""
        return SimpleNamespace(get_jax_iterator=lambda: next(iter(self))[-1])

    def catch_stop_iteration(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def _groups(self) -> Iterator[list[Any]]:
        batches = map(as_tensors, self._epoch())
        batches_ahead = _ahead(batches) if self.reads_ahead else batches
        while group := list(itertools.islice(batches_ahead, self._model.steps_per_execution)):
            yield group

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        step, groups, self._resumed = 0, self._resumed or self._groups(), None
        for group in groups:
            first = next((leaf for leaf in tree.flatten(group[-1]) if leaf is not None), None)
            self.batch_size = next(iter(getattr(first, "shape", ())), None)
            if self._keeps_only_the_last_loss and self._model.metrics:
                getattr(self._model, "jax_state_sync", lambda: None)()
                self._model.metrics[0].reset_state()
            if step == 0 and not ON_TENSORFLOW:
                self._glanced = itertools.chain([group], groups)
            yield execution(step, group)
            self._glanced = None
            step += len(group)
        self.epochs_left -= 1
        ended_early = step < (self.num_batches or 0)
        if ended_early or (self.num_batches is None and self.epochs_left > 0):
            warnings.warn(
                f"The data ran out after {step} batches of this epoch. It must hold "
                "steps_per_epoch * epochs batches.",
                stacklevel=2,
            )
            self._model.stop_training |= self.epochs_left > 0


class ArrayFeed(Feed):
    def __init__(
        self,
        model: Any,
        data: Any,
        batch_size: int | Feed | None,
        steps: int | None,
        shuffle: bool | str,
        era: Era,
    ) -> None:
        """`batch_size` may be another feed, whose latest batch then gives the size."""
        super().__init__(model, steps, era)
        self.data = data
        self._shuffle = shuffle
        self._leaves = tree.flatten(data)
        arrays = [leaf for leaf in self._leaves if leaf is not None]
        counts = {array.shape[0] for array in arrays}
        if len(counts) > 1:
            raise ValueError(f"The arrays hold different numbers of samples: {sorted(counts)}.")
        self.samples = counts.pop()
        if batch_size is None and steps:
            batch_size = (
                self.samples
                if era.has(Trait.STEPS_TAKE_WHOLE_ARRAYS)
                else math.ceil(self.samples / steps)
            )
        self._size = batch_size or 32
        self.num_batches = steps or math.ceil(self.samples / self.size)
        self._by_steps = bool(steps)
        self._order = np.arange(self.samples)
        self._pending: deque[Any] = deque()
        self._passes_left: int | None = None
        """tf.keras went through the arrays once for each epoch, however many steps were asked."""
        self._ran_out = False
        """Validation that has run out once was never run again."""
        row_bytes = sum(getattr(array, "nbytes", 0) for array in arrays) / self.samples
        self.reads_ahead = self.num_batches > 1 and row_bytes * self.size > _WORTH_A_THREAD

    @property
    def size(self) -> int:
        return int((self._size.batch_size or 32) if isinstance(self._size, Feed) else self._size)

    def _epoch(self) -> Iterator[Any]:
        if not self._by_steps:
            self.num_batches = math.ceil(self.samples / self.size)
        # A number of steps goes on where the epoch before ended, but validation starts over.
        if self.epochs_left <= 0:
            self._pending.clear()
            self._passes_left = 0 if self._ran_out else 1
        elif self._passes_left is None:
            self._passes_left = self.epochs_left
        for _ in range(self.num_batches or 0):
            if not self._pending:
                if not (self._passes_left or self._era.has(Trait.STEPS_TAKE_WHOLE_ARRAYS)):
                    self._ran_out = True
                    return
                self._passes_left -= 1
                self._pending.extend(self._one_pass())
            rows = self._pending.popleft()
            yield tree.pack_sequence_as(self.data, [_rows(leaf, rows) for leaf in self._leaves])

    def _one_pass(self) -> Sequence[Any]:
        slices = [slice(start, start + self.size) for start in range(0, self.samples, self.size)]
        if not self._shuffle or self.samples == 1:
            return slices
        shuffle: Any = np.random.shuffle
        if not self._era.has(Trait.SHUFFLING_BY_NUMPY):
            seeded = _SHUFFLING.get()
            shuffle = np.random.default_rng(seeded.getrandbits(64) if seeded else None).shuffle
        if self._shuffle == "batch":
            whole = np.arange(self.samples // self.size)
            shuffle(whole)
            return [slices[index] for index in whole] + slices[len(whole) :]
        shuffle(self._order)
        return [self._order[part].copy() for part in slices]


def _rows(array: Any, rows: Any) -> Any:
    if array is None:
        return None
    if isinstance(array, OnDisk):
        return array.read(rows)
    return array[rows] if isinstance(array, np.ndarray) else array[rows].toarray()


class GeneratorFeed(Feed):
    def __init__(self, model: Any, batches: Iterator[Any], steps: int | None, era: Era) -> None:
        super().__init__(model, steps, era)
        self._batches = batches

    def _epoch(self) -> Iterator[Any]:
        return itertools.islice(self._batches, self.num_batches)


class SequenceFeed(Feed):
    def __init__(
        self,
        model: Any,
        sequence: Any,
        prepare: Callable[[Any], Any],
        steps: int | None,
        shuffle: bool,
        era: Era,
    ) -> None:
        if not len(sequence):
            raise ValueError(f"{type(sequence).__name__} has a length of 0, so it has no batches.")
        super().__init__(model, steps or len(sequence), era)
        self._sequence = sequence
        self._prepare = prepare
        self._shuffle = shuffle
        self._pending: list[int] = []
        # Keras's properties warn about a Sequence that does not call `super().__init__()`.
        self._workers = getattr(sequence, "_workers", 1)
        self.reads_ahead = self._workers > 0
        if not era.has(Trait.SEQUENCE_GOES_ROUND):
            sequence[0]  # tf.keras did so to learn the shapes, and a Sequence may count calls.

    def _epoch(self) -> Iterator[Any]:
        """Standalone Keras went round and round. tf.keras started over with each epoch."""
        assert self.num_batches is not None
        wanted, goes_round = self.num_batches, self._era.has(Trait.SEQUENCE_GOES_ROUND)
        while wanted:
            if not self._pending or not goes_round:
                self._sequence.on_epoch_begin()
                self._pending = list(range(len(self._sequence)))
                if self._shuffle:
                    random.shuffle(self._pending)
            indices, self._pending = self._pending[:wanted], self._pending[wanted:]
            yield from map(self._prepare, self._fetch(indices))
            wanted = wanted - len(indices) if goes_round and indices else 0
            if not self._pending or not goes_round:
                self._sequence.on_epoch_end()

    def _fetch(self, indices: Sequence[int]) -> Iterator[Any]:
        if self._workers <= 1:
            yield from (self._sequence[index] for index in indices)
            return
        pool: Executor
        if getattr(self._sequence, "_use_multiprocessing", False):
            context = multiprocessing.get_context()
            pool = ProcessPoolExecutor(self._workers, context, _hold, (self._sequence,))
            fetch = _item_of_held
        else:
            pool, fetch = ThreadPoolExecutor(self._workers), self._sequence.__getitem__
        depth = max(self._workers, getattr(self._sequence, "_max_queue_size", 10))
        with pool:
            queue: deque[Any] = deque()
            for index in indices:
                queue.append(pool.submit(fetch, index))
                if len(queue) > depth:
                    yield queue.popleft().result()
            yield from (future.result() for future in queue)


_held: list[Any] = []
"""In a worker process, its copy of the Sequence."""


def _hold(sequence: Any) -> None:
    _held.append(sequence)


def _item_of_held(index: int) -> Any:
    return _held[-1][index]


def _ahead(batches: Iterator[Any]) -> Iterator[Any]:
    """Makes each batch during the step before it, and none beyond the epoch's last."""
    with ThreadPoolExecutor(1) as thread:
        batch = next(batches, _END)
        while batch is not _END:
            coming = thread.submit(next, batches, _END)
            yield batch
            batch = coming.result()

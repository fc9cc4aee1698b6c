"""A running `fit`, `evaluate` or `predict`, which takes its data only when Keras asks for batches.

Until then the arguments stay as the program gave them, so that another wrapper of these methods,
such as an experiment tracker's, can read and change them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Self

import keras
import numpy as np
from keras import tree

from optcatalog.traits import Trait
from optcompat._model import data, feeds
from optcompat._model.on_disk import OnDisk
from optcompat._model.sources import Parts, Sources

DATA = ("x", "y", "sample_weight")
Given = dict[str, Any]

current_call: ContextVar["Call | None"] = ContextVar("current_call", default=None)


class Call:
    """An `evaluate` or a `predict`."""

    def __init__(self, sources: Sources, *, predicts: bool = False) -> None:
        self.sources = sources
        self._predicts = predicts

    @contextmanager
    def running(self) -> Iterator[Self]:
        token = current_call.set(self)
        try:
            yield self
        finally:
            current_call.reset(token)

    def batches(self, stock: Callable[..., Any], given: Given) -> Any:
        """A feed in place of Keras's epoch iterator. `given` has that iterator's arguments."""
        parts = self.sources.standardized(*map(given.get, DATA))
        size, steps = given.get("batch_size"), given.get("steps_per_epoch")
        parts = self.sources.feed(parts, size, steps, for_predict=self._predicts)
        return _feed_or_stock(parts, stock, given)


class Fit(Call):
    def __init__(self, sources: Sources, given: Given) -> None:
        super().__init__(sources)
        self._epochs = given.get("epochs", 1) - given.get("initial_epoch", 0)
        self._validation_size = given.get("validation_batch_size")
        self._class_weight = given.get("class_weight")
        self._classes_are_weighted = False
        self.training: Any = None
        """The feed, or Keras's own iterator."""
        self.validation_data = given.get("validation_data")

    def split(self, stock: Callable[..., Any], parts: Parts, fraction: float) -> Any:
        """What `validation_split` does."""
        model, era = self.sources.model, self.sources.era
        x, y, weights = self.sources.standardized(*parts)
        if era.has(Trait.CLASS_WEIGHTS_IN_VALIDATION):
            classes = data.class_weights_of(model, self._class_weight)
            weights = data.weights_for(model, y, weights, classes, era)
            self._classes_are_weighted = True
        parts = tree.map_structure(OnDisk.around, (x, y, weights))
        on_disk = [leaf for leaf in tree.flatten(parts) if isinstance(leaf, OnDisk)]
        if on_disk:  # Keras would read them whole, so it gets only their row numbers to split.
            at = len(stock(np.arange(on_disk[0].shape[0]), fraction)[0])
            training, self.validation_data = (
                tree.map_structure(partial(_sliced, rows), parts)
                for rows in (slice(at), slice(at, None))
            )
        else:
            training, self.validation_data = stock(parts, fraction)
        return training, self.validation_data

    def batches(self, stock: Callable[..., Any], given: Given) -> Any:
        if "class_weight" in given:  # Keras leaves that out for the validation data.
            self.training = self._training_batches(stock, given)
            return self.training
        from_a_stream = isinstance(self.training, feeds.GeneratorFeed | feeds.SequenceFeed)
        if (
            from_a_stream
            and self.sources.era.has(Trait.VALIDATION_BATCH_FROM_GENERATOR)
            and not self._validation_size
        ):
            # `fit_generator` validated in batches as large as its last one.
            given = given | {"batch_size": self.training}
        return super().batches(stock, given)

    def _training_batches(self, stock: Callable[..., Any], given: Given) -> Any:
        parts = self.sources.standardized(*map(given.get, DATA))
        class_weight = None if self._classes_are_weighted else given["class_weight"]
        classes = data.class_weights_of(self.sources.model, class_weight)
        given = given | {"class_weight": None}
        if isinstance(classes, Mapping) and hasattr(parts[0], "flat_map"):  # A `tf.data.Dataset`.
            parts = (data.weighted_dataset(parts[0], classes, self.sources.era), *parts[1:])
            classes = None
        elif parts[1] is None and not self.sources.is_stream(parts[0]):
            given["class_weight"], classes = classes, None
        size, steps, shuffle = given["batch_size"], given["steps_per_epoch"], given["shuffle"]
        x, y, weights = self.sources.feed(parts, size, steps, shuffle, classes)
        if isinstance(x, feeds.Feed):
            x.epochs_left = self._epochs
        elif y is None and not isinstance(x, keras.utils.PyDataset):
            # Keras warns if it is asked to shuffle anything but arrays.
            given["shuffle"] = shuffle and hasattr(tree.flatten(x)[0], "shape")
        return _feed_or_stock((x, y, weights), stock, given)


def _sliced(rows: slice, array: Any) -> Any:
    return None if array is None else array[rows]


def _feed_or_stock(parts: Parts, stock: Callable[..., Any], given: Given) -> Any:
    if isinstance(parts[0], feeds.Feed):
        return parts[0]
    return stock(**given | dict(zip(DATA, parts, strict=True)))

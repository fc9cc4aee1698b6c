"""A step is traced for each rank of its arrays, and gets no trailing None in its data."""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import tree

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    for kind in ("train", "test", "predict"):
        patches.wrap(keras.Model, f"make_{kind}_function")(_one_for_each_rank(f"{kind}_function"))


def _one_for_each_rank(attribute: str) -> Callable[..., Any]:
    """Given targets of shape (n,) and then (n, 1), one `tf.function` would trace for any rank."""

    def make(stock: Stock, model: keras.Model, force: bool = False) -> Any:
        traced: dict[tuple[int, ...], Any] = {}

        def function(batches: Any) -> Any:
            ranks: tuple[int, ...] = ()
            if not isinstance(batches, tf.data.Iterator | tf.distribute.DistributedIterator):
                batches = [
                    _trimmed(one) for one in itertools.islice(batches, model.steps_per_execution)
                ]
                ranks = tuple(len(getattr(leaf, "shape", ())) for leaf in tree.flatten(batches[0]))
            if ranks not in traced:
                current = getattr(model, attribute)
                stock(model, force=True)
                traced[ranks] = getattr(model, attribute)
                setattr(model, attribute, current)
            return traced[ranks](batches)

        if force or getattr(model, attribute) is None:
            setattr(model, attribute, function)
        return getattr(model, attribute)

    return make


def _trimmed(batch: Any) -> Any:
    """`train_on_batch` gives a step three items, but a program's own step has `x, y = data`."""
    while type(batch) is tuple and len(batch) > 1 and batch[-1] is None:
        batch = batch[:-1]
    return batch

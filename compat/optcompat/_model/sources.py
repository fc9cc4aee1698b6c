"""Chooses the feed for what `fit`, `evaluate` or `predict` was given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._keras import is_scipy_sparse
from optcompat._model import data, feeds, unfed
from optcompat._model.backend_batches import needs_own_pipeline
from optcompat._model.on_disk import OnDisk
from optcompat._model.outputs import graph_of

Parts = tuple[Any, Any, Any]
"""Inputs, targets and sample weights."""
_UNSLICEABLE: Any = object()
_END: Any = object()


@dataclass(frozen=True)
class Sources:
    model: Any
    era: Era

    @staticmethod
    def is_stream(x: Any) -> bool:
        """Whether it is a Sequence, a generator or any other iterator."""
        if isinstance(x, keras.utils.PyDataset):
            return hasattr(x, "__len__")  # Only Keras 3 has endless ones.
        return hasattr(x, "__next__")

    def standardized(self, x: Any, y: Any, sample_weight: Any) -> Parts:
        y, sample_weight = (data.as_arrays(part, self.era) for part in (y, sample_weight))
        return data.inputs_for(self.model, x, self.era, y), y, sample_weight

    def feed(
        self,
        parts: Parts,
        batch_size: Any,
        steps: int | None,
        shuffle: Any = False,
        class_weight: Any = None,
        *,
        for_predict: bool = False,
    ) -> Parts:
        """A feed in the place of `x`, or else data that Keras 3's own pipelines take."""
        model, era = self.model, self.era
        x, y, weights = parts
        is_distributed = needs_own_pipeline(model)
        if y is None and not steps and unfed.is_nothing(x):
            raise ValueError("The model is fed no arrays, so give it a number of steps.")
        if not self.is_stream(x):
            weights = data.weights_for(model, y, weights, class_weight, era)
            packed = keras.utils.pack_x_y_sample_weight(x, y, weights)
            arrays = tree.map_structure(self._sliceable, packed)
            if (
                is_distributed
                or x is None
                or any(one is _UNSLICEABLE for one in tree.flatten(arrays))
            ):
                return x, y, weights
            return feeds.ArrayFeed(model, arrays, batch_size, steps, shuffle, era), None, None
        if y is not None or weights is not None:
            raise ValueError(f"A {type(x).__name__} gives its own targets and sample weights.")

        def prepare(batch: Any) -> Any:
            if for_predict and era.has(Trait.LISTS_HOLD_INPUTS) and not isinstance(batch, tuple):
                batch = (batch,)  # There, a list held the inputs. Only a tuple held targets too.
            return data.as_batch(model, batch, class_weight, era)

        if not isinstance(x, keras.utils.PyDataset):
            batches = _prepared(x, prepare)
            x = batches if is_distributed else feeds.GeneratorFeed(model, batches, steps, era)
        elif is_distributed:
            x = _Prepared(x, prepare)
        else:
            x = feeds.SequenceFeed(model, x, prepare, steps, shuffle, era)
        return x, None, None

    def _sliceable(self, array: Any) -> Any:
        if is_scipy_sparse(array):
            inputs = getattr(graph_of(self.model), "inputs", ())
            made_dense = self.era.has(Trait.LISTS_HOLD_INPUTS) and not any(
                one.sparse for one in inputs
            )
            return array.tocsr() if made_dense else _UNSLICEABLE
        array = OnDisk.around(array)
        if array is None or isinstance(array, OnDisk):
            return array
        if not hasattr(array, "__array__") or hasattr(array, "ragged_rank"):
            return _UNSLICEABLE
        array = (
            keras.ops.convert_to_numpy(array) if keras.ops.is_tensor(array) else np.asarray(array)
        )
        return array if array.ndim and len(array) else _UNSLICEABLE


def _prepared(iterator: Any, prepare: Callable[[Any], Any]) -> Iterator[Any]:
    """Keras 2 only ever called `next`, so the iterator may lack `__iter__`."""
    while (batch := next(iterator, _END)) is not _END:
        yield prepare(batch)


class _Prepared(keras.utils.PyDataset):
    def __init__(self, sequence: Any, prepare: Callable[[Any], Any]) -> None:
        super().__init__()
        self._sequence = sequence
        self._prepare = prepare
        self.on_epoch_end = sequence.on_epoch_end

    def __len__(self) -> int:
        return len(self._sequence)

    def __getitem__(self, index: int) -> Any:
        return self._prepare(self._sequence[index])

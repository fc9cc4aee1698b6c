"""Batches in the form that the backend's training loop takes."""

import functools
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from optcompat._backend import ON_TENSORFLOW
from optcompat._keras import EpochIterator, is_scipy_sparse, scipy_sparse_to_tf_sparse

if ON_TENSORFLOW:
    import tensorflow as tf

_BACKEND = keras.backend.backend()

EPOCH_ITERATOR = {
    "tensorflow": "TFEpochIterator",
    "jax": "JAXEpochIterator",
    "torch": "TorchEpochIterator",
}[_BACKEND]
"""The class in the trainer's module whose place a feed takes."""


def needs_own_pipeline(model: keras.Model) -> bool:
    """Whether Keras must lay the batches out itself: over devices, or as one for JAX to scan."""
    if ON_TENSORFLOW:
        return model._distribute_strategy is not None or tf.distribute.has_strategy()
    is_scanned = _BACKEND == "jax" and model.steps_per_execution > 1
    return is_scanned or keras.distribution.distribution() is not None


def as_tensors(batch: Any) -> Any:
    return tree.map_structure(_as_tensor, batch)


def _as_tensor(value: Any) -> Any:
    if is_scipy_sparse(value):
        value = value.astype(keras.config.floatx())
        return scipy_sparse_to_tf_sparse(value) if ON_TENSORFLOW else _as_tensor(value.toarray())
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f":
            value = value.astype(keras.config.floatx(), copy=False)
    elif value is None or ops.is_tensor(value):
        return value
    return tf.convert_to_tensor(value) if ON_TENSORFLOW else ops.convert_to_tensor(value)


def execution(step: int, batches: list[Any]) -> tuple[Any, ...]:
    """What an epoch iterator yields for the batches that one call of the step function takes."""
    span = (step, step + len(batches) - 1) if _numbers_last_step() else (step,)
    data: list[Any] | Iterator[Any] = batches if _BACKEND == "torch" else iter(batches)
    return *span, data


@functools.cache
def _numbers_last_step() -> bool:
    """Later releases of Keras 3 want both the first and the last step of an execution."""
    return len(next(EpochIterator(np.zeros(1))._enumerate_iterator())) == 3

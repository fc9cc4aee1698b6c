"""What the layers that encode numbers and words give, and how they learn from data."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import IndexLookup, discretization

_BATCH_SIZE = 32


def install(patches: Patches, era: Era) -> None:
    for cls in (IndexLookup, layers.CategoryEncoding, layers.Discretization, layers.Hashing):
        patches.wrap(cls, "call")(_encode)
    patches.wrap(layers.IntegerLookup, "call")(_keep_sparse)
    patches.wrap(layers.Discretization, "compute_output_spec")(_declare_bins)
    patches.replace(discretization, summarize=_summarize)
    for cls in (layers.Discretization, layers.IntegerLookup, layers.StringLookup):
        patches.wrap_in(cls, "adapt")(_adapt_by_batches)
    patches.wrap(layers.Normalization, "adapt")(_adapt_at_once)


def _encode(stock: Stock, layer: keras.Layer, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    """Indices are int64 and encodings are floats. The one-hot code of a scalar is one vector."""
    is_scalar = layer.output_mode == "one_hot" and getattr(inputs, "shape", None) == ()
    outputs = stock(layer, tf.reshape(inputs, (1, 1)) if is_scalar else inputs, *args, **kwargs)
    if layer.output_mode != "int" and outputs.dtype.is_integer:
        outputs = tf.cast(outputs, keras.config.floatx())
    elif isinstance(layer, layers.Discretization) and outputs.dtype == tf.int32:
        outputs = tf.cast(outputs, tf.int64)
    return tf.reshape(outputs, [-1]) if is_scalar else outputs


def _keep_sparse(stock: Stock, layer: keras.Layer, inputs: Any) -> Any:
    return (IndexLookup.call if isinstance(inputs, tf.SparseTensor) else stock)(layer, inputs)


def _declare_bins(stock: Stock, layer: keras.Layer, inputs: keras.KerasTensor) -> keras.KerasTensor:
    output = stock(layer, inputs)
    return keras.KerasTensor(output.shape, "int64") if output.dtype == "int32" else output


def _summarize(values: np.ndarray, epsilon: float) -> np.ndarray:
    """Evenly spaced values of a batch, each with the number of values that it stands for."""
    spacing = int(values.size / (1 / epsilon))
    picked = np.sort(values, axis=None)[spacing :: max(spacing, 1)]
    return np.stack([picked, np.full_like(picked, max(spacing, 1))])


def _is_array(data: object) -> bool:
    return isinstance(data, list | tuple | np.ndarray | tf.Tensor)


def _batches(data: Any, size: int, steps: int | None) -> Iterator[Any]:
    return (data[start : start + size] for start in range(0, len(data), size)[:steps])


def _adapt_by_batches(
    stock: Stock, layer: keras.Layer, data: Any, batch_size: Any = None, steps: Any = None
) -> None:
    """The batches decide the estimated quantiles. A batch of single words counts as a document."""
    if not _is_array(data):
        return stock(layer, data, steps)
    size = batch_size or _BATCH_SIZE
    if not isinstance(layer, layers.Discretization) and layer.output_mode != "tf_idf":
        return stock(layer, data[: steps and steps * size])
    layer.reset_state()
    for batch in _batches(data, size, steps):
        layer.update_state(batch)
    layer.finalize_state()


def _adapt_at_once(
    stock: Stock, layer: keras.Layer, data: Any, batch_size: Any = None, steps: Any = None
) -> None:
    if _is_array(data):
        data = np.asarray(data)[: steps and steps * (batch_size or _BATCH_SIZE)]
    elif steps:
        data = data.take(steps)
    stock(layer, data)

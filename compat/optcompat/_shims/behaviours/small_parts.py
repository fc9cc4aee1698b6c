"""Metrics, losses, initializers and schedules that take or give something else in Keras 3."""

from typing import Any

import keras
import numpy as np
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import activations_package, losses_module, reduce_weighted_values
from optcompat._rule import Tensor
from optcompat._shims.modules import put, wrap_at_home, wrap_everywhere

_ACTIVATION_LAYERS = ("ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax")


def install(patches: Patches, era: Era) -> None:
    metrics, initializers = keras.metrics, keras.initializers
    stages: dict[Stock, Stock] = {
        metrics.binary_accuracy: _binary_accuracy,
        metrics.get: _function_for_its_name,
        losses_module.huber: _in_floatx,
        losses_module.mean_absolute_error: _whole_mean_of_integers,
        losses_module.mean_squared_error: _whole_mean_of_integers,
    }
    if era.has(Trait.METRICS_PER_BATCH):
        top_k = metrics.top_k_categorical_accuracy, metrics.sparse_top_k_categorical_accuracy
        stages |= dict.fromkeys(top_k, _mean_of_all)
    wrap_everywhere(patches, stages)
    for cls in (keras.losses.MeanAbsoluteError, keras.losses.MeanSquaredError):
        patches.wrap_in(cls, "__call__")(_whole_loss_of_integers)
    patches.wrap(metrics.KLDivergence, "__init__")(_long_name)
    patches.wrap(metrics.IoU, "__init__")(_counts_as_floats)
    if era.has(Trait.HUBER_FOR_EACH_ELEMENT):
        put(patches, "keras.losses.huber_loss", _huber_of_each_element)
    wrap_at_home(patches, losses_module, "sparse_categorical_crossentropy", _flat_labels)
    wrap_at_home(patches, activations_package, "get", _layer_for_its_name)
    patches.wrap(initializers.Constant, "__call__")(_flat_values)
    if era.has(Trait.IDENTITY_TILED):
        patches.wrap(initializers.Identity, "__call__")(_tiled)
    patches.wrap(keras.optimizers.schedules.PiecewiseConstantDecay, "__init__")(_rates_as_floats)


def _binary_accuracy(
    stock: Stock, y_true: Tensor, y_pred: Tensor, threshold: float = 0.5
) -> Tensor:
    """Shapes (n,) and (n, 1) are broadcast, as in Keras 2's other functions."""
    y_pred = ops.convert_to_tensor(y_pred)
    matches = ops.equal(ops.cast(y_true, y_pred.dtype), ops.cast(y_pred > threshold, y_pred.dtype))
    return ops.mean(ops.cast(matches, keras.config.floatx()), axis=-1)


def _mean_of_all(stock: Stock, *args: Any, **kwargs: Any) -> Tensor:
    return ops.mean(stock(*args, **kwargs))


def _in_floatx(stock: Stock, y_true: Tensor, y_pred: Tensor, delta: float = 1.0) -> Tensor:
    return stock(*(ops.cast(y, keras.config.floatx()) for y in (y_true, y_pred)), delta)


def _integer_type(x: Tensor) -> str | None:
    is_dense = isinstance(x, np.ndarray) or (ops.is_tensor(x) and not hasattr(x, "ragged_rank"))
    return keras.backend.standardize_dtype(x.dtype) if is_dense and "int" in str(x.dtype) else None


def _whole_mean_of_integers(stock: Stock, y_true: Tensor, y_pred: Tensor) -> Tensor:
    """TensorFlow's mean of integers is an integer."""
    dtype = _integer_type(y_pred)
    return (
        ops.cast(stock(ops.cast(y_true, dtype), y_pred), dtype) if dtype else stock(y_true, y_pred)
    )


def _whole_loss_of_integers(
    stock: Stock, loss: Any, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
) -> Tensor:
    if not (dtype := _integer_type(y_pred)):
        return stock(loss, y_true, y_pred, sample_weight)
    terms = ops.cast(_whole_mean_of_integers(loss.call, y_true, y_pred), loss.dtype)
    return ops.cast(reduce_weighted_values(terms, sample_weight, None, loss.reduction), dtype)


def _function_for_its_name(stock: Stock, identifier: Any) -> Any:
    """Keras 3 gives an object, which keeps a running mean."""
    found = stock(identifier)
    is_function = isinstance(identifier, str) and identifier.islower()
    return getattr(found, "_fn", found) if is_function else found


def _long_name(
    stock: Stock, metric: keras.Metric, name: str = "kullback_leibler_divergence", dtype: Any = None
) -> None:
    stock(metric, name, dtype)


def _counts_as_floats(stock: Stock, metric: keras.Metric, /, *args: Any, **kwargs: Any) -> None:
    """Keras 3 counts in integers, and so rounds sample weights down."""
    if len(args) < 4 and not kwargs.get("dtype"):
        kwargs["dtype"] = keras.config.floatx()
    stock(metric, *args, **kwargs)


def _huber_of_each_element(y_true: Tensor, y_pred: Tensor, delta: float = 1.0) -> Tensor:
    return losses_module.huber(y_true[..., None], y_pred[..., None], delta)


def _flat_labels(stock: Stock, y_true: Tensor, y_pred: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if len(getattr(y_true, "shape", ())) == 1 and len(getattr(y_pred, "shape", ())) > 2:
        y_true = ops.reshape(y_true, ops.shape(y_pred)[:-1])
    return stock(y_true, y_pred, *args, **kwargs)


def _layer_for_its_name(stock: Stock, identifier: Any) -> Any:
    is_layer = isinstance(identifier, str) and identifier in _ACTIVATION_LAYERS
    if is_layer and keras.saving.get_registered_object(identifier) is None:
        return getattr(keras.layers, identifier)()
    return stock(identifier)


def _flat_values(stock: Stock, initializer: Any, shape: Any, dtype: Any = None) -> Tensor:
    value = initializer.value
    if "string" in str(dtype):
        return ops.broadcast_to(value, shape)
    if isinstance(value, list | tuple | np.ndarray) and np.size(value) == np.prod(shape):
        return ops.cast(np.reshape(value, shape), dtype or keras.config.floatx())
    return stock(initializer, shape, dtype)


def _tiled(stock: Stock, initializer: Any, shape: Any, dtype: Any = None) -> Tensor:
    side = min(shape)
    if len(shape) != 2 or max(shape) % side:
        return stock(initializer, shape, dtype)
    return ops.tile(stock(initializer, (side, side), dtype), [size // side for size in shape])


def _rates_as_floats(
    stock: Stock, schedule: Any, boundaries: Any, values: Any, *args: Any, **kwargs: Any
) -> None:
    values = [float(value) if isinstance(value, int) else value for value in values]
    stock(schedule, boundaries, values, *args, **kwargs)

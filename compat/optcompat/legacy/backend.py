"""The functions of `keras.backend` that Keras 3 dropped, or keeps with another meaning."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
from keras import ops
from keras._tf_keras.keras import backend as _kept

from optcatalog.traits import Trait
from optcompat._backend import engine
from optcompat._layers.local import locally_connected
from optcompat._phase import state

# Taken now, since `install` puts this module's functions under these names.
_batch_dot = _kept.batch_dot
_binary, _categorical = _kept.binary_crossentropy, _kept.categorical_crossentropy
_sparse = _kept.sparse_categorical_crossentropy
_DIM_ORDERINGS = {"tf": "channels_last", "th": "channels_first"}


def get_value(x: Any) -> Any:
    return engine.to_numpy(x)[()] if engine.is_variable(x) or engine.is_tensor(x) else x


def set_value(x: Any, value: Any) -> None:
    if not engine.is_variable(x):
        raise TypeError(
            f"`set_value` needs a variable, not {x!r}. A schedule or a callable cannot be set; "
            "give the optimizer a number instead."
        )
    engine.assign(x, value)


def batch_get_value(tensors: Iterable[Any]) -> list[Any]:
    return [get_value(x) for x in tensors]


def batch_set_value(tuples: Iterable[tuple[Any, Any]]) -> None:
    for x, value in tuples:
        set_value(x, value)


eval = get_value


def is_variable(x: Any) -> bool:
    return engine.is_variable(x)


def is_tensor(x: Any) -> bool:
    return isinstance(x, keras.KerasTensor) or engine.is_variable(x) or engine.is_tensor(x)


def identity(x: Any, name: str | None = None) -> Any:
    return ops.copy(x)


def print_tensor(x: Any, message: str = "", summarize: int = 3) -> Any:
    import tensorflow as tf

    tf.print(message, x, summarize=summarize)
    return x


def available_gpus() -> list[str]:
    return list(keras.distribution.list_devices("gpu"))


def has_random_generator() -> bool:
    """Keras 3's random layers always have one."""
    return True


def image_dim_ordering() -> str:
    return "th" if keras.config.image_data_format() == "channels_first" else "tf"


def set_image_dim_ordering(dim_ordering: str) -> None:
    keras.config.set_image_data_format(_DIM_ORDERINGS.get(dim_ordering, dim_ordering))


def normalize_data_format(value: str | None) -> str:
    data_format = (value or keras.config.image_data_format()).lower()
    if data_format not in _DIM_ORDERINGS.values():
        raise ValueError(f"`data_format` must be channels_first or channels_last, not {value}.")
    return data_format


def is_keras_tensor(x: Any) -> bool:
    """Programs count on the error to tell a tensor from data."""
    if not (isinstance(x, keras.KerasTensor) or ops.is_tensor(x) or engine.is_variable(x)):
        raise ValueError(f"Expected a tensor, and got {type(x).__name__}.")
    return isinstance(x, keras.KerasTensor) and not hasattr(x, "is_placeholder")


def _logits(output: Any, from_logits: bool) -> tuple[Any, bool]:
    """From Keras 2.3 on, a cross-entropy went back to the input of a softmax or sigmoid."""
    ignores_them = from_logits and state.era and state.era.has(Trait.LOGITS_FROM_LAST_OP)
    logits = None if ignores_them else getattr(output, "_keras_logits", None)
    return (output, from_logits) if logits is None else (logits, True)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    return _binary(target, *_logits(output, from_logits))


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Any:
    return _categorical(target, *_logits(output, from_logits), axis)


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1, ignore_class: Any = None
) -> Any:
    return _sparse(target, *_logits(output, from_logits), axis, ignore_class)


def batch_dot_by_matmul(x: Any, y: Any, axes: Any = None) -> Any:
    """Up to Keras 2.2.4, every axis but the last two was an axis of the batch."""
    ranks = len(x.shape), len(y.shape)
    rank = max(ranks)
    if ranks == (2, 2) and axes is not None:
        first, second = (axes, axes) if isinstance(axes, int) else axes
        y = y if first == second else ops.transpose(y)
        return ops.sum(x * y, axis=first)[:, None]
    if rank <= 3:
        return _batch_dot(x, y, axes)
    axes = (axes, axes) if isinstance(axes, int) else axes or (ranks[0] - 1, ranks[1] - 2)
    x, y = (t[(..., *[None] * (rank - len(t.shape)))] for t in (x, y))
    product = ops.matmul(
        x if axes[0] == rank - 1 else ops.swapaxes(x, -1, -2),
        ops.swapaxes(y, -1, -2) if axes[1] == rank - 1 else y,
    )
    first = sum(ranks) - 3 if ranks[0] > ranks[1] else ranks[0] - 1
    added = tuple(range(first, first + rank - min(ranks)))
    return ops.squeeze(product, added) if added else product


def normalize_batch_in_training(
    x: Any, gamma: Any, beta: Any, reduction_axes: Sequence[int], epsilon: float = 1e-3
) -> tuple[Any, Any, Any]:
    axes = list(reduction_axes)
    mean, variance = ops.moments(x, axes, keepdims=True)
    y = (x - mean) * ops.rsqrt(variance + epsilon)
    y = y if gamma is None else y * ops.reshape(gamma, mean.shape)
    y = y if beta is None else y + ops.reshape(beta, mean.shape)
    return y, ops.squeeze(mean, axes), ops.squeeze(variance, axes)


def separable_conv1d(
    x: Any, depthwise_kernel: Any, pointwise_kernel: Any, *args: Any, **kwargs: Any
) -> Any:
    return ops.separable_conv(x, depthwise_kernel, pointwise_kernel, *args, **kwargs)


def conv3d_transpose(
    x: Any,
    kernel: Any,
    output_shape: Any,
    strides: Sequence[int] = (1, 1, 1),
    padding: str = "valid",
    data_format: str | None = None,
) -> Any:
    import tensorflow as tf

    layout = "NDHWC" if normalize_data_format(data_format) == "channels_last" else "NCDHW"
    shape = [tf.shape(x)[0], *output_shape[1:]]
    return tf.nn.conv3d_transpose(x, kernel, shape, strides, padding.upper(), layout)


def local_conv1d(
    inputs: Any, kernel: Any, kernel_size: Any, strides: Any, data_format: str | None = None
) -> Any:
    return local_conv2d(inputs, kernel, kernel_size, strides, kernel.shape[:1], data_format)


def local_conv2d(
    inputs: Any,
    kernel: Any,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    output_shape: Sequence[int],
    data_format: str | None = None,
) -> Any:
    first = normalize_data_format(data_format) == "channels_first"
    return locally_connected(inputs, kernel, kernel_size, strides, output_shape, first)

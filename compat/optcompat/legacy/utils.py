"""What Keras 3 removed from `keras.utils` and `keras.preprocessing`."""

import inspect
import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np


def _to_categorical(stock: Any, x: Any, num_classes: Any = None, dtype: Any = "float32") -> Any:
    """Keras 3 gives float64, and a tensor for a tensor."""
    if keras.ops.is_tensor(x) and num_classes and not hasattr(x, "numpy"):
        return stock(x, num_classes)  # Inside a graph, where only Keras 3's would work.
    return stock(np.asarray(x), num_classes).astype(dtype)


def _load_img(stock: Any, *args: Any, grayscale: bool = False, **kwargs: Any) -> Any:
    if grayscale:
        kwargs["color_mode"] = "grayscale"
    return stock(*args, **kwargs)


def to_ordinal(y: Any, num_classes: int | None = None, dtype: Any = "float32") -> Any:
    """For each label, whether it is above 0, above 1, and so on."""
    one_hot = keras.utils.to_categorical(np.asarray(y), num_classes)
    return (1 - one_hot.cumsum(axis=-1))[..., :-1].astype(dtype)


def unchanged(function: Any) -> Any:
    """Stands for a decorator that has nothing left to do."""
    return function


def print_summary(model: Any, *args: Any, **kwargs: Any) -> None:
    model.summary(*args, **kwargs)


def next_batch(iterator: Any) -> Any:
    return next(iterator)


def multi_gpu_model(model: Any, gpus: Any = None, *args: Any, **kwargs: Any) -> Any:
    """The model on one device. Splitting a batch changed only its batch statistics, so a model
    that has those is still called on each device's share."""
    warnings.warn(
        "`multi_gpu_model` is gone, so the model runs on one device. Build it under "
        "`tf.distribute.MirroredStrategy` to use more.",
        stacklevel=2,
    )
    gpus = keras.distribution.list_devices("gpu") if gpus is None else gpus
    count = gpus if isinstance(gpus, int) else len(gpus)
    layers = model._flatten_layers()
    if count < 2 or not any(isinstance(one, keras.layers.BatchNormalization) for one in layers):
        return model
    results = []
    for index in range(count):
        arguments = {"index": index, "count": count}
        shares = [keras.layers.Lambda(_share, arguments=arguments)(x) for x in model.inputs]
        results.append(keras.tree.flatten(model(shares if len(shares) > 1 else shares[0])))
    names = [y._keras_history.operation.name for y in model.outputs]
    pairs = zip(names, zip(*results, strict=True), strict=True)
    outputs = [keras.layers.Concatenate(0, name=name)(list(parts)) for name, parts in pairs]
    return keras.Model(model.inputs, outputs)


def _share(batch: Any, index: int, count: int) -> Any:
    """The last device also got the rows that were left over."""
    size = keras.ops.shape(batch)[0] // count
    return batch[index * size : None if index == count - 1 else (index + 1) * size]


class SequenceEnqueuer:
    """Batches in the old order. They are made when they are asked for, without workers."""

    def __init__(self, sequence: Any, use_multiprocessing: bool = False, **unused: Any) -> None:
        self.sequence, self._running = sequence, False

    def start(self, workers: int = 1, max_queue_size: int = 10) -> None:
        self._running = True

    def stop(self, timeout: float | None = None) -> None:
        self._running = False

    def is_running(self) -> bool:
        return self._running

    def get(self) -> Iterator[Any]:
        yield from self.sequence


class GeneratorEnqueuer(SequenceEnqueuer):
    def __init__(self, generator: Any, use_multiprocessing: bool = False, **unused: Any) -> None:
        super().__init__(generator)


class OrderedEnqueuer(SequenceEnqueuer):
    def __init__(
        self, sequence: Any, use_multiprocessing: bool = False, shuffle: bool = False
    ) -> None:
        super().__init__(sequence)
        self.shuffle = shuffle

    def get(self) -> Iterator[Any]:
        order = list(range(len(self.sequence)))
        while order:
            if self.shuffle:
                random.shuffle(order)
            yield from (self.sequence[index] for index in order)
            self.sequence.on_epoch_end()


def to_list(x: Any, allow_tuple: bool = False) -> list[Any]:
    if isinstance(x, list):
        return x
    return list(x) if allow_tuple and isinstance(x, tuple) else [x]


def unpack_singleton(x: Sequence[Any]) -> Any:
    return x[0] if len(x) == 1 else x


def is_all_none(iterable_or_element: Any) -> bool:
    return all(x is None for x in to_list(iterable_or_element, allow_tuple=True))


def object_list_uid(object_list: Any) -> str:
    return ", ".join(str(id(x)) for x in to_list(object_list))


def has_arg(fn: Any, name: str, accept_all: bool = False) -> bool:
    parameters = inspect.signature(fn).parameters
    if name in parameters:
        return parameters[name].kind.name in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
    return accept_all and any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def slice_arrays(arrays: Any, start: Any = None, stop: Any = None) -> Any:
    """The rows from `start` to `stop` of an array or of each in a list, or the rows in `start`."""
    rows = list(start) if hasattr(start, "__len__") else slice(start, stop)
    if isinstance(arrays, list):
        return [None if array is None else array[rows] for array in arrays]
    return [None] if arrays is None else arrays[rows]


def transpose_shape(shape: Any, target_format: str, spatial_axes: Sequence[int]) -> Any:
    """A shape that has its channels last, in the given format."""
    if target_format == "channels_last":
        return shape
    return type(shape)([*shape[: spatial_axes[0]], shape[-1], *(shape[a] for a in spatial_axes)])


def normalize_tuple(value: Any, n: int, name: str, allow_zero: bool = True) -> tuple[int, ...]:
    sizes = (value,) * n if isinstance(value, int) else tuple(value)
    if len(sizes) != n:
        raise ValueError(f"`{name}` must be one integer or {n}, not {value}.")
    return sizes


def conv_output_length(
    input_length: int | None, filter_size: int, padding: str, stride: int, dilation: int = 1
) -> int | None:
    if input_length is None:
        return None
    overhang = {"valid": -1, "same": 0, "causal": 0, "full": 1}[padding]
    return (input_length + overhang * dilation * (filter_size - 1) + stride - 1) // stride


def convert_kernel(kernel: Any) -> np.ndarray:
    """From Theano's convolution to TensorFlow's correlation, or back: the window is mirrored."""
    if not 3 <= np.ndim(kernel) <= 5:
        raise ValueError(f"A kernel has 3 to 5 axes, not the shape {np.shape(kernel)}.")
    return np.flip(kernel, tuple(range(np.ndim(kernel) - 2))).copy()


def deconv_length(
    dim_size: int | None,
    stride_size: int,
    kernel_size: int,
    padding: str,
    output_padding: int | None,
    dilation: int = 1,
) -> int | None:
    if dim_size is None:
        return None
    span = dilation * (kernel_size - 1) + 1
    if output_padding is None:
        extra = {"valid": max(span - stride_size, 0), "same": 0, "full": 2 - stride_size - span}
        return dim_size * stride_size + extra[padding]
    cut = {"valid": 0, "same": span // 2, "full": span - 1}[padding]
    return (dim_size - 1) * stride_size + span - 2 * cut + output_padding

"""The private helpers of Keras 2 that libraries import. `keras_internals.py` lists them."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optcompat._keras import naming, reduce_weighted_values, scopes
from optcompat._model import values
from optcompat._shapes import map_shapes
from optcompat._structures import tensor_like_types
from optcompat.legacy.utils import deconv_length, unchanged

_BACKEND = "tensorflow"


def register_symbolic_tensor_type(cls: type) -> None:
    tensor_like_types.append(cls)


def keras_export(*names: str, **versions: object) -> Callable[[Any], Any]:
    """Copies of Keras's own classes carry this decorator, which only recorded their names."""
    return unchanged


def call_context() -> SimpleNamespace:
    context = scopes.call_context()
    training = getattr(context, "training", None)
    return SimpleNamespace(in_call=context is not None, training=training, layer=None)


def in_load_context() -> bool:
    """Whether Keras 2 is loading a SavedModel, which it never is here."""
    return False


def get_load_options() -> None:
    return None


def unique_object_name(
    name: str, avoid_names: Collection[str] | None = None, zero_based: bool = False
) -> str:
    candidates = (
        naming.uniquify(name) if zero_based else f"{name}_{naming.get_uid(name)}"
        for _ in itertools.count()
    )
    return next(one for one in candidates if one not in (avoid_names or ()))


def validate_kwargs(
    kwargs: Mapping[str, Any],
    allowed_kwargs: Collection[str],
    error_message: str = "Unknown keyword:",
) -> None:
    if unknown := [name for name in kwargs if name not in allowed_kwargs]:
        raise TypeError(error_message, unknown[0])


def make_batches(size: int, batch_size: int) -> list[tuple[int, int]]:
    return [(start, min(start + batch_size, size)) for start in range(0, size, batch_size)]


def _compute_fans(shape: Sequence[int], data_format: str = "channels_last") -> tuple[int, int]:
    """How many inputs and outputs each unit of a kernel of this shape has."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    is_first = data_format == "channels_first" and len(shape) > 2
    *window, inputs, outputs = shape[::-1] if is_first else shape
    return inputs * math.prod(window), outputs * math.prod(window)


def get_test_data(
    train_samples: int,
    test_samples: int,
    input_shape: tuple[int, ...],
    num_classes: int,
    random_seed: int | None = None,
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """Samples that scatter around a centre for each class. Libraries' own tests train on them."""
    if random_seed is not None:
        np.random.seed(random_seed)
    centres = 2 * num_classes * np.random.random((num_classes, *input_shape))
    labels = np.random.randint(0, num_classes, train_samples + test_samples)
    noise = np.random.normal(size=(len(labels), *input_shape))
    samples = (centres[labels] + noise).astype("float32")
    return tuple((samples[part], labels[part]) for part in np.s_[:train_samples, train_samples:])


# Graphs and variables.


def get_graph() -> tf.Graph:
    return tf.compat.v1.get_default_graph()


def _current_graph(op_input_list: object, graph: tf.Graph | None = None) -> tf.Graph:
    return graph or get_graph()


def maybe_init_scope(layer: keras.Layer) -> Any:
    return tf.init_scope()


def track_variable(variable: tf.Variable) -> None:
    """Keras 2 noted the variables that a session had yet to initialize."""


def make_variable(
    name: str | None,
    shape: Any = None,
    dtype: Any = tf.float32,
    initializer: Any = None,
    trainable: bool | None = None,
    constraint: Any = None,
    synchronization: tf.VariableSynchronization = tf.VariableSynchronization.AUTO,
    aggregation: tf.VariableAggregation = tf.VariableAggregation.NONE,
    **placement: object,
) -> tf.Variable:
    """What `add_weight` called, unless it was given another `getter`."""
    dtype = tf.as_dtype(dtype)
    if callable(initializer):
        initializer = functools.partial(
            keras.initializers.get(initializer), tuple(() if shape is None else shape), dtype=dtype
        )
    return tf.Variable(
        initializer,
        trainable=trainable,
        name=name,
        dtype=dtype,
        constraint=constraint,
        synchronization=synchronization,
        aggregation=aggregation,
    )


# Tensors.


def _to_tensor(x: Any, dtype: Any) -> tf.Tensor:
    return tf.convert_to_tensor(x, dtype)


_constant_to_tensor = _to_tensor


def is_symbolic_tensor(tensor: object) -> bool:
    return isinstance(tensor, keras.KerasTensor) or tf.is_symbolic_tensor(tensor)


def is_tensor_or_variable(x: object) -> bool:
    return bool(tf.is_tensor(x))


def constant_value(pred: Any) -> Any:
    """The value of a flag, or None if it is known only when the graph runs."""
    if isinstance(pred, tf.Variable | keras.Variable):
        return None
    return tf.get_static_value(pred) if tf.is_tensor(pred) else bool(pred)


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
    known = constant_value(pred)
    if known is None:
        return tf.cond(pred, true_fn, false_fn, name)
    return true_fn() if known else false_fn()


def sync_to_numpy_or_python_type(tensors: Any) -> Any:
    def plain(x: Any) -> Any:
        x = x.numpy() if isinstance(x, tf.Tensor) else x
        return x.item() if isinstance(x, np.ndarray | np.generic) and not x.ndim else x

    return tf.nest.map_structure(plain, tensors)


def expand_1d(data: Any) -> Any:
    return tf.nest.map_structure(
        lambda x: x[:, None] if isinstance(x, tf.Tensor) and x.shape.rank == 1 else x, data
    )


# Shapes.


def get_shapes(tensors: Any) -> Any:
    return tf.nest.map_structure(lambda x: getattr(x, "shape", None), tensors)


def convert_shapes(input_shape: Any, to_tuples: bool = True) -> Any:
    return map_shapes(tuple if to_tuples else tf.TensorShape, input_shape)


def shape_type_conversion(method: Callable[..., Any]) -> Callable[..., Any]:
    """The method works on tuples, and its caller gets `tf.TensorShape`s."""

    @functools.wraps(method)
    def on_tuples(layer: keras.Layer, input_shape: Any) -> Any:
        return convert_shapes(method(layer, convert_shapes(input_shape)), to_tuples=False)

    return on_tuples


def convert_data_format(data_format: str, ndim: int) -> str:
    space = "DHW"[5 - ndim :]
    return {"channels_last": f"N{space}C", "channels_first": f"NC{space}"}[data_format]


def deconv_output_length(
    input_length: int | None,
    filter_size: int,
    padding: str,
    output_padding: int | None = None,
    stride: int = 0,
    dilation: int = 1,
) -> int | None:
    return deconv_length(input_length, stride, filter_size, padding, output_padding, dilation)


# Losses.


def squeeze_or_expand_dimensions(y_pred: Any, y_true: Any = None, sample_weight: Any = None) -> Any:
    if y_true is not None:
        y_true, y_pred = values.squeezed(y_true, y_pred)
    if sample_weight is None:
        return y_pred, y_true
    return y_pred, y_true, values.aligned(sample_weight, y_pred)


def compute_weighted_loss(
    losses: Any,
    sample_weight: Any = None,
    reduction: str = "sum_over_batch_size",
    name: str | None = None,
) -> Any:
    losses = values.as_floats(tf.convert_to_tensor(losses))
    weights = None if sample_weight is None else values.aligned(sample_weight, losses)
    reduction = "sum_over_batch_size" if reduction == "auto" else reduction
    return reduce_weighted_values(losses, weights, None, reduction, losses.dtype)


# Random layers.


class _RandomGenerator:
    """Draws anew at each call. A seed makes the series repeat from run to run."""

    def __init__(self, seed: int | None) -> None:
        self.seeds = keras.random.SeedGenerator(seed)

    def random_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None
    ) -> Any:
        return keras.random.normal(shape, mean, stddev, dtype, self.seeds)

    def truncated_normal(
        self, shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None
    ) -> Any:
        return keras.random.truncated_normal(shape, mean, stddev, dtype, self.seeds)

    def random_uniform(
        self, shape: Any, minval: Any = 0.0, maxval: Any = None, dtype: Any = None
    ) -> Any:
        dtype = dtype or keras.config.floatx()
        return tf.random.stateless_uniform(
            shape, self.make_seed_for_stateless_op(), minval, maxval, dtype
        )

    def dropout(self, inputs: Any, rate: Any, noise_shape: Any = None) -> Any:
        return keras.random.dropout(inputs, rate, noise_shape, self.seeds)

    def make_seed_for_stateless_op(self) -> Any:
        return tf.cast(self.seeds.next(), tf.int32)


class BaseRandomLayer(keras.Layer):
    def __init__(
        self,
        seed: int | None = None,
        force_generator: bool = False,
        rng_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._random_generator = _RandomGenerator(seed)
        self._seeds = self._random_generator.seeds  # So that Keras tracks its state.

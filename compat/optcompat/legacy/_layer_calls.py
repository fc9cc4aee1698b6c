"""The helpers of the layers' Arguments rows. Each takes Keras 3's own callable first."""

import enum
import inspect
from typing import Any
from weakref import WeakSet

import keras
from keras import ops

from optcompat._errors import UnsupportedError

DYNAMIC_LAYERS: WeakSet[keras.Layer] = WeakSet()
"""A model with one of these runs eagerly."""


def any_layer(
    stock: Any,
    layer: Any,
    *args: Any,
    batch_input_shape: Any = None,
    batch_size: int | None = None,
    dynamic: bool = False,
    input_dim: int | None = None,
    input_dtype: Any = None,
    input_shape: Any = None,
    weights: Any = None,
    **kwargs: Any,
) -> None:
    """Keeps the input's shape for `Sequential.add`, and the weights until the layer is built."""
    stock(layer, *args, **kwargs)
    if input_shape is None and input_dim is not None:
        input_shape = (input_dim,)
    if batch_input_shape is None and input_shape is not None:
        batch_input_shape = (batch_size, *input_shape)
    if batch_input_shape is not None:
        shape = tuple(batch_input_shape)
        # Standalone Keras had the first name, and tf.keras the second.
        vars(layer).update(batch_input_shape=shape, _batch_input_shape=shape)
        vars(layer)["_first_input_dtype"] = input_dtype
    if weights is not None:
        vars(layer)["_initial_weights"] = weights
    if dynamic:
        vars(layer).update(dynamic=True, supports_jit=False)
        DYNAMIC_LAYERS.add(layer)


def bidirectional(stock: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
    """Keras 3 takes `weights`, and does not use them."""
    stock(layer, *args, **kwargs)
    if kwargs.get("weights") is not None:
        vars(layer)["_initial_weights"] = kwargs["weights"]


def model(stock: Any, instance: Any, **kwargs: Any) -> None:
    if "outputs" not in kwargs:
        kwargs.pop("inputs", None)  # A subclass's `super().__init__(self)` did no harm.
    stock(instance, **kwargs)


def one_axis(stock: Any, layer: Any, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
    """tf.keras took the axis in a list, and gave it so in `get_config`."""
    is_listed = isinstance(axis, list | tuple)
    if is_listed and len(axis) > 1:
        raise UnsupportedError(
            "Keras 3's BatchNormalization takes one axis. Merge the axes with `Reshape` before it."
        )
    stock(layer, axis[0] if is_listed else axis, *args, **kwargs)


def embedding(stock: Any, layer: Any, *args: Any, input_length: Any = None, **kwargs: Any) -> None:
    """A Sequential model that began with an Embedding was built at once."""
    lengths = input_length if isinstance(input_length, list | tuple) else (input_length,)
    stock(layer, *args, **{"input_shape": tuple(lengths), **kwargs})


def over_time(stock: Any, layer: Any, *args: Any, input_length: Any = None, **kwargs: Any) -> None:
    if "input_dim" in kwargs:
        kwargs.setdefault("input_shape", (input_length, kwargs.pop("input_dim")))
    stock(layer, *args, **kwargs)


def kernel_by_sides(stock: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
    """Keras 1's `Convolution2D(64, 3, 3)`, with one number for each side of the kernel."""
    if "init" in kwargs:  # A separable convolution had one for both of its kernels.
        kwargs["depthwise_initializer"] = kwargs["pointwise_initializer"] = kwargs.pop("init")
    names = ("kernel_dim2", "kernel_dim3") if "kernel_dim2" in kwargs else ("nb_col",)
    sides = [kwargs.pop(name) for name in names if name in kwargs]
    kernel = [kwargs.get("kernel_size"), *sides]
    if len(sides) == len(names) and all(isinstance(side, int) for side in kernel):
        kwargs["kernel_size"] = tuple(kernel)
    else:
        kwargs.update(zip(("strides", "padding"), sides, strict=False))
    stock(layer, *args, **kwargs)


def add_weight(stock: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
    initializer = kwargs.get("initializer")
    if inspect.isfunction(initializer):
        try:
            inspect.signature(initializer).bind((), dtype=None)
        except TypeError:  # Keras 2.2 passed only the shape.
            kwargs["initializer"] = lambda shape, dtype=None: ops.cast(initializer(shape), dtype)
    if isinstance(kwargs.get("aggregation"), enum.Enum):
        kwargs["aggregation"] = kwargs["aggregation"].name.lower()
    if kwargs.get("getter"):
        from optcompat import _getters

        known = inspect.signature(_getters.add_weight).parameters
        return _getters.add_weight(layer, *args, **{k: v for k, v in kwargs.items() if k in known})
    kwargs.pop("getter", None)
    return stock(layer, *args, **kwargs)


def reset_states(stock: Any, layer: Any, states: Any = None) -> None:
    if states is None:
        return stock(layer)
    values = states if isinstance(states, list | tuple) else [states]
    for variable, value in zip(keras.tree.flatten(layer.states), values, strict=True):
        variable.assign(value)


def initial_state(
    stock: Any, layer: Any, inputs: Any = None, batch_size: Any = None, dtype: Any = None
) -> Any:
    """Keras 3 passes the size of the batch, where Keras 2 passed the batch."""
    if inputs is not None:
        first = keras.tree.flatten(inputs)[0]
        batch_size = ops.shape(first)[0] if len(getattr(first, "shape", ())) else first
    return stock(layer, batch_size=batch_size)

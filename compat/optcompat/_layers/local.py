"""LocallyConnected1D and 2D, which Keras 3 dropped."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from optcompat._errors import UnsupportedError
from optcompat._registry import register

_OPTIONS = {
    "activation": keras.activations,
    "kernel_initializer": keras.initializers,
    "bias_initializer": keras.initializers,
    "kernel_regularizer": keras.regularizers,
    "bias_regularizer": keras.regularizers,
    "kernel_constraint": keras.constraints,
    "bias_constraint": keras.constraints,
}


def locally_connected(
    inputs: Any,
    kernel: Any,
    kernel_size: Sequence[int],
    strides: Sequence[int],
    positions: Sequence[int],
    channels_first: bool,
) -> Any:
    if channels_first:
        inputs = ops.moveaxis(inputs, 1, -1)
    shifted = []
    for offset in itertools.product(*map(range, kernel_size)):
        window = (
            slice(start, start + (count - 1) * stride + 1, stride)
            for start, count, stride in zip(offset, positions, strides, strict=True)
        )
        shifted.append(inputs[(slice(None), *window)])
    # A patch is flattened in the order of the input's own axes.
    patches = ops.reshape(ops.stack(shifted, -1 if channels_first else -2), (-1, *kernel.shape[:2]))
    outputs = ops.einsum("bpi,pif->bpf", patches, kernel)
    outputs = ops.reshape(outputs, (-1, *positions, kernel.shape[2]))
    return ops.moveaxis(outputs, -1, 1) if channels_first else outputs


@register
class LocallyConnected(keras.layers.Layer):
    """A convolution without padding that has a kernel of its own for each output position.

    The weights have the shapes of Keras 2's default, `implementation=1`.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: Sequence[int],
        strides: Sequence[int],
        data_format: str = "channels_last",
        use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        options = {name: module.get(kwargs.pop(name, None)) for name, module in _OPTIONS.items()}
        super().__init__(**kwargs)
        for name, option in options.items():
            setattr(self, name, option)
        self.filters = filters
        self.kernel_size = tuple(kernel_size)
        self.strides = tuple(strides)
        self.data_format = data_format
        self.use_bias = use_bias

    def _weight(self, name: str, shape: tuple[int, ...]) -> Any:
        roles = "initializer", "regularizer", "constraint"
        options = {role: getattr(self, f"{name}_{role}") for role in roles}
        return self.add_weight(name=name, shape=shape, **options)

    def _positions(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        sizes = input_shape[2:] if self.data_format == "channels_first" else input_shape[1:-1]
        return tuple(
            (size - window) // stride + 1
            for size, window, stride in zip(sizes, self.kernel_size, self.strides, strict=True)
        )

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        if self.data_format == "channels_first":
            return input_shape[0], self.filters, *self._positions(input_shape)
        return input_shape[0], *self._positions(input_shape), self.filters

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels = input_shape[1 if self.data_format == "channels_first" else -1]
        self.positions = self._positions(input_shape)
        patch = channels * math.prod(self.kernel_size)
        self.kernel = self._weight("kernel", (math.prod(self.positions), patch, self.filters))
        if self.use_bias:
            self.bias = self._weight("bias", (*self.positions, self.filters))

    def call(self, inputs: Any) -> Any:
        first = self.data_format == "channels_first"
        sizes = self.kernel_size, self.strides, self.positions
        outputs = locally_connected(inputs, self.kernel, *sizes, first)
        if self.use_bias:
            # Keras 2 reshaped the bias for channels_first, where a transpose might be expected.
            outputs += ops.reshape(self.bias, outputs.shape[1:])
        return self.activation(outputs)

    def get_config(self) -> dict[str, Any]:
        plain = "filters", "kernel_size", "strides", "data_format", "use_bias"
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in plain},
            **keras.saving.serialize_keras_object({name: getattr(self, name) for name in _OPTIONS}),
        }


class _OfOneRank(LocallyConnected):
    """With the arguments of Keras 2's classes."""

    rank: int

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        data_format: str | None = None,
        implementation: int = 1,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        **kwargs: Any,
    ) -> None:
        if padding != "valid" or implementation != 1:
            raise UnsupportedError(
                "Only `implementation=1`, which has no padding, is brought back. Pad the input."
            )
        sizes, steps = (np.broadcast_to(n, self.rank).tolist() for n in (kernel_size, strides))
        kwargs |= {"kernel_initializer": kernel_initializer, "bias_initializer": bias_initializer}
        data_format = data_format or keras.config.image_data_format()
        super().__init__(filters, sizes, steps, data_format, **kwargs)
        self.padding, self.implementation = padding, implementation


@register
class LocallyConnected1D(_OfOneRank):
    rank = 1


@register
class LocallyConnected2D(_OfOneRank):
    rank = 2

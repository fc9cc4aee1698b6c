"""Transposed convolutions on a CPU.

Without oneDNN, TensorFlow's kernel takes neither a dilation nor channels first. Keras 2 worked
round both, and Keras 3 does not.
"""

import keras
from keras import ops

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._layers.changes import changes
from optcompat._rule import Tensor


@changes("layer_formulas", "Conv1DTranspose Conv2DTranspose Conv3DTranspose", "call")
def _in_the_plain_form(era: Era, stock: Stock, layer: keras.Layer, inputs: Tensor) -> Tensor:
    is_first = layer.data_format == "channels_first"
    if not (is_first or max(layer.dilation_rate) > 1) or not _is_tensorflow_on_a_cpu():
        return stock(layer, inputs)
    outputs = ops.conv_transpose(
        ops.moveaxis(inputs, 1, -1) if is_first else inputs,
        _dilated(layer.kernel, layer.dilation_rate),
        strides=list(layer.strides),
        padding=layer.padding,
        output_padding=layer.output_padding,
        data_format="channels_last",
    )
    if layer.use_bias:
        outputs = ops.add(outputs, layer.bias)
    outputs = ops.moveaxis(outputs, -1, 1) if is_first else outputs
    return layer.activation(outputs) if layer.activation else outputs


def _is_tensorflow_on_a_cpu() -> bool:
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    return not tf.config.list_physical_devices("GPU")


def _dilated(kernel: Tensor, rates: tuple[int, ...]) -> Tensor:
    """The kernel with `rate - 1` zeros between its entries, along each axis of space."""
    for axis, rate in enumerate(rates):
        spread: list[Tensor] = []
        for entry in ops.unstack(ops.convert_to_tensor(kernel), axis=axis):
            spread += [entry, *[ops.zeros_like(entry)] * (rate - 1)]
        kernel = ops.stack(spread[: len(spread) - rate + 1], axis)
    return kernel

"""Formulas that Keras 3 changed."""

import keras
from keras import ops

from optcompat._hooks.hook import Stock
from optcompat._registry import register
from optcompat._rule import Tensor


@register
def legacy_hard_sigmoid(x: Tensor) -> Tensor:
    """`clip(0.2 x + 0.5, 0, 1)`. The slope in Keras 3 is 1/6."""
    return ops.clip(x * 0.2 + 0.5, 0.0, 1.0)


def upsample_from_corner(stock: Stock, layer: keras.layers.UpSampling2D, inputs: Tensor) -> Tensor:
    """Bilinear upsampling as in TensorFlow 1: output pixel `i` is read at `i / size`.

    Keras 3 reads it at `(i + 0.5) / size - 0.5`.
    """
    if layer.interpolation != "bilinear":
        return stock(layer, inputs)
    first = 1 if layer.data_format == "channels_last" else 2
    for axis, size in enumerate(layer.size, first):
        rows = ops.moveaxis(inputs, axis, 0)
        following = ops.concatenate([rows[1:], rows[-1:]])
        between = ops.stack([rows + (following - rows) * (i / size) for i in range(size)], 1)
        length, *others = ops.shape(rows)
        inputs = ops.moveaxis(ops.reshape(between, (length * size, *others)), 0, axis)
    return inputs


def crop_or_resize(
    stock: Stock, layer: keras.layers.RandomCrop, inputs: Tensor, training: bool = True
) -> Tensor:
    """Outside training, Keras 2 resized the largest central crop. Keras 3 does not resize."""
    if training or isinstance(inputs, dict):
        return stock(layer, inputs, training=training)
    return ops.image.resize(inputs, (layer.height, layer.width), crop_to_aspect_ratio=True)


@register
class CornerUpSampling2D(keras.layers.UpSampling2D):
    """The `UpSampling2D` of standalone Keras, whose bilinear mode has no half-pixel offset."""

    def call(self, inputs: Tensor) -> Tensor:
        return upsample_from_corner(keras.layers.UpSampling2D.call, self, inputs)


@register
class ResizingRandomCrop(keras.layers.RandomCrop):
    """The `RandomCrop` of tf.keras, which resizes outside training."""

    def call(self, inputs: Tensor, training: bool = True) -> Tensor:
        return crop_or_resize(keras.layers.RandomCrop.call, self, inputs, training)

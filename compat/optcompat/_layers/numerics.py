"""Formulas that Keras 3 changed."""

from typing import Any

import keras
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers.changes import changes, one_layer_class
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
    return bilinear_from_corner(inputs, layer.size, layer.data_format)


def bilinear_from_corner(inputs: Tensor, sizes: tuple[int, int], data_format: str) -> Tensor:
    first = 1 if data_format == "channels_last" else 2
    for axis, size in enumerate(sizes, first):
        rows = ops.moveaxis(inputs, axis, 0)
        following = ops.concatenate([rows[1:], rows[-1:]])
        between = ops.stack([rows + (following - rows) * (i / size) for i in range(size)], 1)
        length, *others = ops.shape(rows)
        inputs = ops.moveaxis(ops.reshape(between, (length * size, *others)), 0, axis)
    return inputs


@register
class CornerUpSampling2D(keras.layers.UpSampling2D):
    """The `UpSampling2D` of standalone Keras, whose bilinear mode has no half-pixel offset."""

    def call(self, inputs: Tensor) -> Tensor:
        return upsample_from_corner(keras.layers.UpSampling2D.call, self, inputs)


def unit_length(x: Tensor, axis: int | list[int]) -> Tensor:
    """TensorFlow's `l2_normalize`, which takes a length below 1e-6 as 1e-6."""
    return x * ops.rsqrt(ops.maximum(ops.sum(ops.square(x), axis, keepdims=True), 1e-12))


@changes("layer_formulas", "UnitNormalization", "call")
def _normalize(era: Era, stock: Stock, layer: keras.Layer, inputs: Tensor) -> Tensor:
    return unit_length(ops.cast(inputs, layer.compute_dtype), layer.axis)


@changes("layer_formulas", "Dot", "_merge_function")
def _cosine(era: Era, stock: Stock, layer: keras.Layer, inputs: list[Tensor]) -> Tensor:
    if not layer.normalize:
        return stock(layer, inputs)
    axes = [layer.axes] * 2 if isinstance(layer.axes, int) else layer.axes
    with Patches() as patches:
        patches.set_item(layer.__dict__, "normalize", False)
        return stock(layer, list(map(unit_length, inputs, axes)))


@changes("layer_formulas", "Normalization", "call")
def _invert(era: Era, stock: Stock, layer: keras.Layer, inputs: Tensor) -> Tensor:
    if not (layer.invert and era.has(Trait.INVERSE_ADDS_MEAN_FIRST)):
        return stock(layer, inputs)
    deviation = ops.maximum(ops.sqrt(layer.variance), keras.config.epsilon())
    return (ops.cast(inputs, layer.compute_dtype) + layer.mean) * deviation


@changes("layer_formulas", "LeakyReLU", "__init__")
def _any_slope(
    era: Era, stock: Stock, layer: keras.Layer, /, negative_slope: float = 0.3, **kwargs: Any
) -> None:
    """Keras 3 refuses a negative one."""
    slope = kwargs.pop("alpha", negative_slope)
    stock(layer, slope and abs(slope), **kwargs)
    layer.negative_slope = layer.alpha = slope


@changes("layer_formulas", "SeparableConv1D SeparableConv2D", "build")
def _known_channels(era: Era, stock: Stock, layer: keras.Layer, input_shape: Any) -> None:
    if input_shape[1 if layer.data_format == "channels_first" else -1] is None:
        raise ValueError(f"`{layer.name}` needs the number of channels, and got {input_shape}.")
    stock(layer, input_shape)


@changes("layer_formulas", "SeparableConv1D", "__init__")
def _take_causal(era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> None:
    is_causal = str(args[3] if args[3:] else kwargs.get("padding")).lower() == "causal"
    if not is_causal:
        stock(layer, *args, **kwargs)
        return
    if args[3:]:
        stock(layer, *args[:3], "valid", *args[4:], **kwargs)
    else:
        stock(layer, *args, **kwargs | {"padding": "valid"})
    layer.padding = "causal"


@changes("layer_formulas", "SeparableConv1D", "call")
def _pad_the_past(era: Era, stock: Stock, layer: keras.Layer, inputs: Tensor) -> Tensor:
    if layer.padding != "causal":
        return stock(layer, inputs)
    widths = [(0, 0)] * 3
    steps = 1 if layer.data_format == "channels_last" else 2
    widths[steps] = (layer.dilation_rate[0] * (layer.kernel_size[0] - 1), 0)
    with Patches() as patches:
        patches.set_item(layer.__dict__, "padding", "valid")
        return stock(layer, ops.pad(inputs, widths))


_KEEPING_THE_TYPE = "Activation Dropout ReLU RepeatVector " + " ".join(
    f"{kind}{rank}D"
    for kind in ("Cropping", "GlobalMaxPooling", "MaxPooling", "ZeroPadding")
    for rank in "123"
)


@changes("layer_formulas", f"{_KEEPING_THE_TYPE} UpSampling1D UpSampling3D", "compute_output_spec")
def _integers_stay(era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
    """Keras 3 declares floats for these layers, though they pass integers on."""
    output = stock(layer, *args, **kwargs)
    if args and "int" in str(getattr(args[0], "dtype", "")):
        return keras.KerasTensor(output.shape, args[0].dtype)
    return output


Dot, Normalization, SeparableConv1D, UnitNormalization = map(
    one_layer_class, ("Dot", "Normalization", "SeparableConv1D", "UnitNormalization")
)

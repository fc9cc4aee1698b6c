"""The layers that resize and augment images."""

import math
import warnings
from typing import Any

import keras
import numpy as np
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers.changes import changes, one_layer_class
from optcompat._registry import register
from optcompat._rule import Tensor

_BOTH_WAYS = "horizontal_and_vertical"
_AXES = {"horizontal": -2, "vertical": -3}


@changes("image_layers", "RandomFlip", "call")
def _coin_for_each_axis(
    era: Era, stock: Stock, layer: keras.Layer, data: Tensor, training: bool = True
) -> Tensor:
    """Keras 3 tosses one coin for both axes."""
    if not training or isinstance(data, dict):
        return stock(layer, data, training=training)
    is_fixed = (
        era.has(Trait.FLIP_FIXED_WHEN_TRACED) and ON_TENSORFLOW and not engine.steps_eagerly()
    )
    if is_fixed:
        warnings.warn(
            "As in TensorFlow 2.10 and 2.11, RandomFlip flips either every image or none here. If "
            "the program is for another release, name it, as in `--from tf2.9`.",
            stacklevel=1,
        )
    for mode in _AXES if layer.mode == _BOTH_WAYS else [layer.mode]:
        if is_fixed:
            data = ops.flip(data, _AXES[mode]) if np.random.choice([True, False]) else data
            continue
        with Patches() as patches:
            patches.set_item(layer.__dict__, "mode", mode)
            data = stock(layer, data, training=True)
    return data


@changes("image_layers", "RandomContrast", "__init__")
def _contrast_both_ways(
    era: Era, stock: Stock, layer: keras.Layer, /, factor: Any, *args: Any, **kwargs: Any
) -> None:
    """Keras 3 takes a single factor as (0, factor), and so only ever raises the contrast."""
    stock(layer, 0, *args, **kwargs)
    layer.factor = tuple(factor) if isinstance(factor, list | tuple) else (factor, factor)


@changes("image_layers", "RandomContrast", "transform_images")
def _contrast(
    era: Era,
    stock: Stock,
    layer: keras.Layer,
    images: Tensor,
    transformation: dict[str, Tensor],
    training: bool = True,
) -> Tensor:
    if not era.has(Trait.CONTRAST_FOR_EACH_IMAGE):
        transformation = {"contrast_factor": transformation["contrast_factor"][:1]}
    with Patches() as patches:
        if era.has(Trait.CONTRAST_UNCLIPPED):
            patches.set_item(layer.__dict__, "value_range", (-math.inf, math.inf))
        return stock(layer, images, transformation, training=training)


@changes("image_layers", "RandomCrop", "call")
def _crop_or_resize(
    era: Era, stock: Stock, layer: keras.Layer, data: Tensor, training: bool = True
) -> Tensor:
    """Outside training, and for an image that is too small, the largest central crop is resized."""
    if isinstance(data, dict):
        return stock(layer, data, training=training)
    size = layer.height, layer.width
    is_small = any(has and has < wanted for has, wanted in zip(data.shape[-3:], size, strict=False))
    if is_small or not training:
        return ops.image.resize(data, size, crop_to_aspect_ratio=True)
    images = data if len(data.shape) == 4 else ops.expand_dims(data, 0)
    count, *sides, _ = ops.shape(images)
    draws = count if era.has(Trait.CROP_FOR_EACH_IMAGE) else 1
    for axis, (side, wanted) in enumerate(zip(sides, size, strict=True), 1):
        shares = keras.random.uniform((draws, 1, 1, 1), seed=layer.generator)
        first = ops.cast(shares * ops.cast(side - wanted + 1, shares.dtype), "int32")
        kept = ops.moveaxis(ops.arange(wanted, dtype="int32")[:, None, None, None], 0, axis)
        images = ops.take_along_axis(images, first + kept, axis)
    images = ops.reshape(images, (count, *size, data.shape[-1]))
    return images if len(data.shape) == 4 else images[0]


@changes(
    "image_layers",
    "CenterCrop RandomBrightness RandomContrast RandomCrop RandomFlip RandomHeight RandomWidth "
    "Resizing",
    "call",
)
def _on_floats(era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Tensor:
    """Keras 3 keeps bytes as bytes, and so rounds and clips the results."""
    images, *others = args
    if "int" in str(getattr(images, "dtype", "")):
        images = ops.cast(images, layer.compute_dtype)
    return stock(layer, images, *others, **kwargs)


RandomContrast, RandomCrop, RandomFlip = map(
    one_layer_class, ("RandomContrast", "RandomCrop", "RandomFlip")
)


@register
class ResizingRandomCrop(RandomCrop):  # type: ignore[misc, valid-type]
    """The name under which stored files hold a `RandomCrop` that draws once for a batch."""

    def __init__(self, *args: Any, era: str = "tf2.15", **kwargs: Any) -> None:
        super().__init__(*args, era=era, **kwargs)

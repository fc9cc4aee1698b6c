"""Bilinear `UpSampling2D` in standalone Keras, and `RandomCrop` outside training."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers.numerics import CornerUpSampling2D, ResizingRandomCrop


def install(patches: Patches, era: Era) -> None:
    if era.has(Trait.BILINEAR_FROM_CORNER):

        @patches.wrap(keras.layers.UpSampling2D, "call")
        def upsample(stock: Stock, layer: keras.Layer, inputs: Any) -> Any:
            bilinear = layer.interpolation == "bilinear"
            return (CornerUpSampling2D.call if bilinear else stock)(layer, inputs)

    stock_crop = keras.layers.RandomCrop.call

    def crop(layer: keras.Layer, inputs: Any, training: Any = True) -> Any:
        if training or isinstance(inputs, dict):
            return stock_crop(layer, inputs, training=training)
        return ResizingRandomCrop.call(layer, inputs, training=False)

    patches.replace(keras.layers.RandomCrop, call=crop)

"""Bilinear `UpSampling2D` in standalone Keras, and `RandomCrop` outside training."""

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._layers.numerics import crop_or_resize, upsample_from_corner
from optcompat._rule import Tensor


def install(patches: Patches, era: Era) -> None:
    if era.has(Trait.BILINEAR_FROM_CORNER):
        patches.wrap(keras.layers.UpSampling2D, "call")(upsample_from_corner)
    stock = keras.layers.RandomCrop.call

    # Not a wrapper, since the class inherits `call` along with all other image layers.
    def call(layer: keras.Layer, inputs: Tensor, training: bool = True) -> Tensor:
        return crop_or_resize(stock, layer, inputs, training)

    patches.replace(keras.layers.RandomCrop, call=call)

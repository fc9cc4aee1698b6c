"""How images are resized, cropped, flipped and given more or less contrast."""

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._layers import changes
from optcompat._layers.numerics import upsample_from_corner


def install(patches: Patches, era: Era) -> None:
    changes.apply(patches, era, "image_layers")
    if era.has(Trait.BILINEAR_FROM_CORNER):
        patches.wrap(keras.layers.UpSampling2D, "call")(upsample_from_corner)

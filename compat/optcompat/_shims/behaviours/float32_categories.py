"""`to_categorical` gives float32. TensorFlow's functions do not mix Keras 3's float64 with that."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import wrap_everywhere
from optcompat.legacy.utils import _to_categorical


def install(patches: Patches, era: Era) -> None:
    wrap_everywhere(patches, {keras.utils.to_categorical: _to_categorical})

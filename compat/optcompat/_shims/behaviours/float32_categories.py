"""`to_categorical` gives float32. TensorFlow's functions do not mix Keras 3's float64 with that."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches, around
from optcompat._shims.modules import replace_everywhere
from optcompat.legacy.utils import _to_categorical


def install(patches: Patches, era: Era) -> None:
    stock = keras.utils.to_categorical
    replace_everywhere(patches, {stock: around(stock, _to_categorical)})

"""The regularizers of frozen weights count in the loss, which callbacks steer by."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.layers.Layer, "_get_regularization_losses")
    def penalties(stock: Stock, layer: keras.Layer) -> list[Any]:
        regularized = [w for w in layer.weights if getattr(w, "regularizer", None) is not None]
        if not regularized:
            return []
        counted = set(map(id, layer.trainable_weights))
        return [*stock(layer), *(w.regularizer(w) for w in regularized if id(w) not in counted)]

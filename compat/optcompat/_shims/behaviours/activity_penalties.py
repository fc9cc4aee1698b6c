"""An activity regularizer is summed over the batch in standalone Keras, and averaged in tf.keras.

Keras 3 has done both, depending on its release.
"""

from typing import Any

import keras
from keras import ops, tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers.numerics import BatchScaled
from optcompat._model.values import batch_size


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.layers.Layer, "__call__")
    def call(stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
        regularizer = vars(layer).get("activity_regularizer")
        if regularizer is None or isinstance(regularizer, BatchScaled):  # That one is converted.
            return stock(layer, *args, **kwargs)
        vars(layer)["activity_regularizer"] = None
        try:
            outputs = stock(layer, *args, **kwargs)
        finally:
            vars(layer)["activity_regularizer"] = regularizer
        for output in filter(ops.is_tensor, tree.flatten(outputs)):
            penalty = ops.convert_to_tensor(regularizer(output))
            samples = (
                1 if era.has(Trait.PENALTY_SUMMED) else ops.cast(batch_size(output), penalty.dtype)
            )
            layer.add_loss(penalty / samples)
        return outputs

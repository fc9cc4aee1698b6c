"""Standalone Keras summed an activity regularizer over the batch, and tf.keras averaged it."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers import changes
from optcompat._layers.penalties import ActivityPenalty


def install(patches: Patches, era: Era) -> None:
    changes.apply(patches, era, "activity_penalties")

    @patches.wrap(keras.layers.Layer, "__call__")
    def call(stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
        own = vars(layer).get("activity_regularizer")
        if own is None or isinstance(own, ActivityPenalty):
            return stock(layer, *args, **kwargs)
        # Only for the call, so that the layer's config keeps the regularizer that it was given.
        vars(layer)["activity_regularizer"] = ActivityPenalty(own, era.has(Trait.PENALTY_SUMMED))
        try:
            return stock(layer, *args, **kwargs)
        finally:
            vars(layer)["activity_regularizer"] = own

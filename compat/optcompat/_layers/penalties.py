"""Activity penalties, which some releases of Keras sum over the batch and others average."""

from typing import Any

import keras
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._keras.lookup import installed_series
from optcompat._layers.changes import changes
from optcompat._registry import register
from optcompat._rule import Tensor

STOCK_SUMS = installed_series() < (3, 14)
"""Whether the installed Keras 3 adds a penalty as it is, and does not divide by the batch size."""


@register
class ActivityPenalty(keras.regularizers.Regularizer):
    """An activity regularizer that is summed over the batch, or averaged, on every Keras 3."""

    def __init__(self, regularizer: Any, summed: bool) -> None:
        self.regularizer = keras.regularizers.get(regularizer)
        self.summed = summed

    def __call__(self, x: Tensor) -> Tensor:
        penalty = ops.convert_to_tensor(self.regularizer(x))
        if self.summed == STOCK_SUMS or not len(x.shape):
            return penalty
        samples = ops.cast(ops.shape(x)[0], penalty.dtype)
        return penalty * samples if self.summed else penalty / samples

    def get_config(self) -> dict[str, Any]:
        regularizer = keras.regularizers.serialize(self.regularizer)
        return {"regularizer": regularizer, "summed": self.summed}


@register
class BatchScaled(ActivityPenalty):
    """The name under which stored files hold an `ActivityPenalty`."""

    @staticmethod
    def from_config(config: dict[str, Any]) -> ActivityPenalty:
        """`power` is that of the batch size, by which the stock penalty was multiplied."""
        return ActivityPenalty(config["regularizer"], summed=config["power"] > 0)


@changes("activity_penalties", "SimpleRNN", "__init__")
def _keep_the_regularizer(
    era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> None:
    """Keras 3 takes the argument, and does not use it."""
    stock(layer, *args, **kwargs)
    layer.activity_regularizer = keras.regularizers.get(kwargs.get("activity_regularizer"))


@changes("activity_penalties", "EinsumDense", "__init__")
def _ignore_the_regularizer(
    era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> None:
    """Here it was Keras 2 that took the argument, and did not use it."""
    stock(layer, *args, **kwargs)
    layer.activity_regularizer = None


@changes("activity_penalties", "Bidirectional", "__init__")
def _penalize_the_merged_output(
    era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> None:
    stock(layer, *args, **kwargs)
    if era.has(Trait.INNER_PENALTY_ON_MERGED):
        layer.activity_regularizer = layer.forward_layer.activity_regularizer
        layer.forward_layer.activity_regularizer = layer.backward_layer.activity_regularizer = None

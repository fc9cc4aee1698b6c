"""The order of `weights`, and so of `get_weights` and `set_weights`."""

from types import SimpleNamespace
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._by_identity import distinct, is_among
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


class _ByIdentity(list[Any]):
    """Keras's .h5 writer asks if a model's own weight is in this list, and `==` is elementwise."""

    def __contains__(self, variable: object) -> bool:
        return is_among(variable, self)


def install(patches: Patches, era: Era) -> None:
    def in_old_order(stock: Stock, layer: keras.Layer) -> list[keras.Variable]:
        found: list[keras.Variable] = stock(layer)
        if not layer._layers:
            return found
        if era.has(Trait.TRAINABLE_WEIGHTS_FIRST) or not isinstance(layer, keras.Model):
            return sorted(found, key=lambda variable: not variable.trainable)
        own = set(map(id, layer._trainable_variables + layer._non_trainable_variables))
        return _ByIdentity(sorted(found, key=lambda v: id(v) in own)) if own else found

    for name in ("weights", "variables"):
        patches.wrap(keras.Layer, name)(in_old_order)
    if era.has(Trait.TRAINABLE_WEIGHTS_FIRST):
        patches.replace(keras.Model, get_weights=_get_weights, set_weights=_set_weights)


def _by_layer(model: keras.Model) -> list[Any]:
    """Standalone Keras's `get_weights` went layer by layer, though `weights` did not."""
    own = model._trainable_variables + model._non_trainable_variables
    return distinct([*own, *(weight for layer in model.layers for weight in layer.weights)])


def _get_weights(model: keras.Model) -> list[Any]:
    return [weight.numpy() for weight in _by_layer(model)]


def _set_weights(model: keras.Model, weights: list[Any]) -> None:
    keras.Layer.set_weights(SimpleNamespace(name=model.name, weights=_by_layer(model)), weights)

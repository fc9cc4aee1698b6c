"""A layer's own `trainable_weights` or `non_trainable_weights` counts in the models around it.

Keras 2 asked each inner layer for these two lists, and joined them to give `weights`. Keras 3 goes
the other way, and so never asks.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._by_identity import distinct
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

_KINDS = ("trainable", "non_trainable")
_LISTS = tuple(f"{kind}_{word}" for kind in _KINDS for word in ("weights", "variables"))


class Lists:
    """The lists of the layers that override one, and of those around them."""

    def __init__(self, era: Era) -> None:
        self._era = era
        self._classes: set[type] = set()
        self._asking: set[tuple[int, str]] = set()

    def note(self, cls: type) -> None:
        if issubclass(cls, keras.Layer) and any(_overrides(cls, name) for name in _LISTS):
            self._classes.add(cls)

    def _matter_in(self, layer: keras.Layer) -> bool:
        classes = self._classes
        return bool(classes) and any(type(one) in classes for one in layer._flatten_layers())

    def weights(self, stock: Stock, layer: keras.Layer) -> Any:
        if not self._matter_in(layer):
            return stock(layer)
        by_layer = isinstance(layer, keras.Model) and type(layer) not in self._classes
        if not by_layer or self._era.has(Trait.TRAINABLE_WEIGHTS_FIRST):
            return _joined(layer.trainable_weights, layer.non_trainable_weights)
        return _joined(*(inner.weights for inner in layer._layers), _own(layer))

    def of_kind(self, kind: str, stock: Stock, layer: keras.Layer) -> Any:
        if not self._matter_in(layer):
            return stock(layer)
        # tf.keras went by `trainable_variables`, so a class may override only that.
        asked, other = (id(layer), kind), f"{kind}_variables"
        if _overrides(type(layer), other) and asked not in self._asking:
            self._asking.add(asked)
            try:
                return _joined(getattr(layer, other))
            finally:
                self._asking.discard(asked)
        if not layer.trainable:
            inner = (one.weights for one in self._inner(layer))
            return [] if kind == "trainable" else _joined(_own(layer), *inner)
        own = [weight for weight in _own(layer) if weight.trainable == (kind == "trainable")]
        return _joined(own, *(getattr(one, f"{kind}_weights") for one in self._inner(layer)))

    def variables(self, kind: str, stock: Stock, layer: keras.Layer) -> Any:
        if not self._matter_in(layer):
            return stock(layer)
        found = getattr(layer, f"{kind}_weights")
        if kind == "trainable":
            return _joined(found)
        # The states of random layers are variables, and no weights.
        return _joined(
            found, [s.state for one in layer._flatten_layers() for s in one._seed_generators]
        )

    def _inner(self, layer: keras.Layer) -> list[keras.Layer]:
        lists_inner = isinstance(layer, keras.Model | keras.layers.Wrapper | keras.layers.RNN)
        is_blind = self._era.has(Trait.INNER_LAYERS_UNTRACKED) and not lists_inner
        return [] if is_blind else layer._layers


def install(patches: Patches, era: Era) -> Lists:
    lists = Lists(era)
    patches.wrap(keras.Layer, "weights")(lists.weights)
    for kind in _KINDS:
        patches.wrap(keras.Layer, f"{kind}_weights")(partial(lists.of_kind, kind))
        patches.wrap(keras.Layer, f"{kind}_variables")(partial(lists.variables, kind))
    return lists


def _overrides(cls: type, name: str) -> bool:
    return getattr(cls, name) is not getattr(keras.Layer, name)


def _own(layer: keras.Layer) -> list[keras.Variable]:
    if ON_TENSORFLOW:
        from optcompat._held import adopt_from_modules

        adopt_from_modules(layer)
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def _joined(*lists: Iterable[Any]) -> list[keras.Variable]:
    found = [variable for some in lists for variable in some]
    if not all(isinstance(variable, keras.Variable) for variable in found):
        from optcompat._held import as_weight

        found = [as_weight(variable) for variable in found]
    return distinct(found)

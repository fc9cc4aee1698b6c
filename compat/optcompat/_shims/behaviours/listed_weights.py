"""A layer may list its own weights and updates: `trainable_weights = [...]`, `add_update`."""

from collections.abc import Iterable
from typing import Any, Self

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._graph.updates import LayerUpdates, Update, listed
from optcompat._held import adopt, as_weight
from optcompat._hooks.patches import Patches
from optcompat._keras import call_context, is_users
from optcompat._phase import state


class _LiveList(list[Any]):
    """What is added to it becomes a weight of the layer."""

    def __init__(self, weights: Iterable[Any], layer: Any, trainable: bool) -> None:
        super().__init__(weights)
        self._layer, self._trainable = layer, trainable

    def append(self, variable: Any) -> None:
        adopt(self._layer, variable, self._trainable)
        super().append(variable)

    def extend(self, variables: Iterable[Any]) -> None:
        for variable in list(variables):
            self.append(variable)

    def __iadd__(self, variables: Iterable[Any]) -> Self:  # type: ignore[misc]
        self.extend(variables)
        return self


def _assignable(read: Any, trainable: bool) -> property:
    def get(layer: Any) -> list[Any]:
        # A model's list is a new one each time, which scripts add other models' weights to.
        live = is_users(layer) and not (read and isinstance(layer, keras.Model))
        weights = read(layer) if read else _own(layer, trainable)
        return _LiveList(weights, layer, trainable) if live else list(weights)

    def set_(layer: Any, variables: Iterable[Any]) -> None:
        weights = [as_weight(variable) for variable in variables]
        for weight in list(_own(layer, trainable)):
            layer._tracker.untrack(weight)
        for weight in weights:
            adopt(layer, weight, trainable)

    return property(get, set_)


def _own(layer: Any, trainable: bool) -> list[Any]:
    return layer._trainable_variables if trainable else layer._non_trainable_variables


def _add_update(layer: Any, updates: Any, inputs: Any = None) -> None:
    """In a graph, updates ran in training steps only, and not for a frozen layer."""
    training = getattr(call_context(), "training", None)
    moves = bool(training) and layer.trainable and state.layer_updates
    if state.graph_mode and not (moves or getattr(layer, "stateful", False)):
        return
    for update in listed([updates]):
        if callable(update) and layer.trainable:
            update = update()
        if isinstance(update, Update):
            update.run()


def install(patches: Patches, era: Era) -> None:
    layer = keras.Layer
    updates = property(lambda layer: [LayerUpdates()] if state.graph_mode else [])
    patches.set(
        layer,
        _trainable_weights=_assignable(None, True),
        _non_trainable_weights=_assignable(None, False),
        add_update=_add_update,
        get_updates_for=lambda layer, inputs: updates.__get__(layer),
    )
    patches.set(keras.Model, updates=updates, state_updates=property(lambda model: []))
    if era.has(Trait.ASSIGNABLE_WEIGHT_LISTS):
        patches.set(
            layer,
            trainable_weights=_assignable(layer.trainable_weights.fget, True),
            non_trainable_weights=_assignable(layer.non_trainable_weights.fget, False),
        )
    if era.has(Trait.INNER_LAYERS_UNTRACKED):
        everything = layer.weights.fget
        patches.set(
            layer,
            weights=property(lambda x: _listed(x) if _hides_inner_weights(x) else everything(x)),
        )


def _hides_inner_weights(layer: Any) -> bool:
    """Keras 2.2 did not look into a layer for inner layers. Their weights never trained, unless
    the layer listed them or was of a class that does."""
    lists_inner = isinstance(layer, keras.Model | keras.layers.Wrapper | keras.layers.RNN)
    overrides = type(layer).trainable_weights is not keras.Layer.trainable_weights
    return bool(layer._layers) and is_users(layer) and not (lists_inner or overrides)


def _listed(layer: Any) -> list[Any]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]

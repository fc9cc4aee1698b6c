"""A layer may list its own weights and updates: `trainable_weights = [...]`, `add_update`."""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._held import adopt, as_weight
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras.scopes import call_context
from optcompat._keras3_code import is_users
from optcompat._phase import state

if ON_TENSORFLOW:
    import tensorflow as tf

    from optcompat._graph import layer_updates
    from optcompat._graph.updates import Update, listed


class _LiveList(list[Any]):
    """What is added to it becomes a weight of the layer."""

    def __init__(self, weights: Iterable[Any], layer: keras.Layer, trainable: bool) -> None:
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


def _live(trainable: bool, stock: Stock, layer: keras.Layer) -> list[keras.Variable]:
    # A model's list is a new one each time, which scripts add other models' weights to.
    if is_users(layer) and not isinstance(layer, keras.Model):
        return _LiveList(stock(layer), layer, trainable)
    return list(stock(layer))


def _assign(trainable: bool, layer: keras.Layer, variables: Iterable[Any]) -> None:
    weights = [as_weight(variable) for variable in variables]
    for weight in list(_own(layer, trainable)):
        layer._tracker.untrack(weight)
    for weight in weights:
        adopt(layer, weight, trainable)


def _own_list(trainable: bool) -> property:
    def read(layer: keras.Layer) -> list[keras.Variable]:
        weights = _own(layer, trainable)
        return _LiveList(weights, layer, trainable) if is_users(layer) else list(weights)

    return property(read, partial(_assign, trainable))


def _own(layer: keras.Layer, trainable: bool) -> list[Any]:
    return layer._trainable_variables if trainable else layer._non_trainable_variables


def _add_update(layer: keras.Layer, updates: Any, inputs: Any = None) -> None:
    """In a graph, updates ran in training steps only, and not for a frozen layer."""
    if state.graph_mode and call_context() is None and tf.executing_eagerly():
        layer_updates.add(layer, updates, inputs)
        return
    training = getattr(call_context(), "training", None)
    moves = bool(training) and layer.trainable and state.layer_updates
    if state.graph_mode and not (moves or getattr(layer, "stateful", False)):
        return
    for update in listed([updates]) if ON_TENSORFLOW else keras.tree.flatten(updates):
        if callable(update) and layer.trainable:
            update = update()
        if ON_TENSORFLOW and isinstance(update, Update):
            update.run()


def _updates(layer: keras.Layer, on_inputs: bool | None = None) -> list[Any]:
    """With eager execution, every update has been made already."""
    return layer_updates.updates_of(layer, on_inputs=on_inputs) if state.graph_mode else []


def install(patches: Patches, era: Era) -> None:
    layer = keras.Layer
    patches.set(
        layer,
        _trainable_weights=_own_list(True),
        _non_trainable_weights=_own_list(False),
        add_update=_add_update,
        get_updates_for=lambda layer, inputs: _updates(layer, on_inputs=inputs is not None),
        updates=property(_updates),
    )
    patches.set(keras.Model, state_updates=property(lambda model: []))

    @patches.wrap(keras.Model, "train_step")
    def train_step(stock: Stock, model: keras.Model, *args: Any) -> Any:
        has_updates = ON_TENSORFLOW and state.graph_mode
        with layer_updates.around_step(model) if has_updates else nullcontext():
            return stock(model, *args)

    if era.has(Trait.ASSIGNABLE_WEIGHT_LISTS):
        for name, trainable in (("trainable_weights", True), ("non_trainable_weights", False)):
            patches.wrap(layer, name)(partial(_live, trainable))
            patches.replace_setter(layer, name, partial(_assign, trainable))
    if era.has(Trait.INNER_LAYERS_UNTRACKED):
        patches.wrap(layer, "weights")(_only_listed)


def _only_listed(stock: Stock, layer: keras.Layer) -> list[keras.Variable]:
    everything: list[keras.Variable] = stock(layer)
    if not _hides_inner_weights(layer):
        return everything
    own = [*layer._trainable_variables, *layer._non_trainable_variables]
    if layer.built and len(own) < len(everything):
        warnings.warn(
            f"The layers inside {type(layer).__name__} do not train, as in Keras 2.2, since it "
            "does not list their weights. If it is written for Keras 3, say so with "
            f"`optcompat.enable(keras3=[{type(layer).__module__!r}])`.",
            stacklevel=1,
        )
    return own


def _hides_inner_weights(layer: keras.Layer) -> bool:
    """Keras 2.2 did not look into a layer for inner layers. Their weights never trained, unless
    the layer listed them or was of a class that does."""
    lists_inner = isinstance(layer, keras.Model | keras.layers.Wrapper | keras.layers.RNN)
    overrides = type(layer).trainable_weights is not keras.Layer.trainable_weights
    return bool(layer._layers) and is_users(layer) and not (lists_inner or overrides)

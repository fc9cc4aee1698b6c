"""Standalone Keras made new slots for each `compile`, also with an optimizer that had some.

So two models that share a layer and an optimizer each have their own moments for that layer, and
compiling again starts them afresh. The step count and the hyperparameters are shared throughout.
"""

import weakref
from collections.abc import Hashable
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core.optimizer import Optimizer
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

_taken: weakref.WeakKeyDictionary[Optimizer, set[Hashable]] = weakref.WeakKeyDictionary()
"""For each optimizer, the variables whose slots belong to some compiled model."""
_UNTRAINED = "_compiled_and_untrained"


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> None:
        stock(model, *args, **kwargs)
        if isinstance(model.optimizer, Optimizer):
            # Slots that were loaded count too, and are not known to `_taken`.
            _replace_if_taken(model, set(model.optimizer._met))
            vars(model)[_UNTRAINED] = True

    @patches.wrap(keras.Model, "make_train_function")
    def make_train_function(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
        if vars(model).pop(_UNTRAINED, False) and isinstance(model.optimizer, Optimizer):
            _replace_if_taken(model, _taken.get(model.optimizer, set()))
            if not ON_TENSORFLOW:  # There, Keras has built the optimizer before it comes here.
                model.optimizer.build(model.trainable_variables)
            _taken.setdefault(model.optimizer, set()).update(_keys(model))
        return stock(model, *args, **kwargs)


def _keys(model: keras.Model) -> set[Hashable]:
    return {engine.key(variable) for variable in model.trainable_weights}


def _replace_if_taken(model: keras.Model, taken: set[Hashable]) -> None:
    if not taken.isdisjoint(_keys(model)):
        model.optimizer = model.optimizer._without_slots()

"""Making a `tf.Variable` one of a Keras 3 layer's weights."""

import re
from typing import Any

import keras

from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._keras.scopes import outside_any_call

if ON_TENSORFLOW:
    import tensorflow as tf


class _Held(keras.Variable):
    """A Keras variable whose value is an existing `tf.Variable`, not a copy of it."""

    def __init__(self, variable: Any) -> None:
        self._held = variable
        name = re.sub(r"^.*/|:\d+$", "", variable.name)
        shape, dtype = tuple(variable.shape), variable.dtype.name
        super().__init__("zeros", shape, dtype, variable.trainable, autocast=False, name=name)
        self._constraint = variable.constraint

    def _initialize_with_initializer(self, initializer: Any) -> None:
        self._value = self._held

    def __getattr__(self, name: str) -> Any:
        """What a library has put on its variable, such as the `precision` of a quantized one."""
        own = getattr(vars(self).get("_held"), "__dict__", {})
        if name.startswith("_") or name not in own:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return own[name]


def is_plain_variable(value: Any) -> bool:
    """Keras cannot hold a variable whose shape may change."""
    return ON_TENSORFLOW and isinstance(value, tf.Variable) and value.shape.is_fully_defined()


def as_weight(variable: Any) -> Any:
    """The one Keras variable that stands for this variable."""
    weight = engine.owner(variable)
    if not isinstance(weight, keras.Variable):
        with outside_any_call():
            weight = _Held(variable)
        engine.native(weight)  # Notes the owner.
    return weight


def adopt_from_modules(layer: keras.Layer) -> None:
    """A module may make its variables at its first call, so they are looked for late."""
    for module in getattr(layer._tracker, "modules", ()):
        for variable in module.variables:
            adopt(layer, variable)


def adopt(layer: Any, variable: Any, trainable: bool | None = None) -> None:
    """Add a variable to the layer's weights, even once it is built."""
    weight, tracker = as_weight(variable), layer._tracker
    if trainable is None:
        if any(id(weight) in ids for ids in tracker.stored_ids.values()):
            return
        trainable = weight.trainable
    tracker.untrack(weight)
    locked, tracker.locked = tracker.locked, False
    tracker.add_to_store("trainable_variables" if trainable else "non_trainable_variables", weight)
    tracker.locked = locked
    weight.trainable = trainable and vars(layer).get("_trainable", True)

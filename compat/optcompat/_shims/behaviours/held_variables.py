"""A `tf.Variable` or `tf.Module` that a layer holds is among its weights, and the reverse."""

from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._by_identity import distinct, is_among
from optcompat._held import adopt, is_plain_variable
from optcompat._hooks.patches import Patches
from optcompat._keras import Tracker, is_users


class _HoldingTracker(Tracker):
    """Keras shows a layer's tracker each attribute, and each item of a list or a dictionary."""

    layer: Any
    modules: list[Any]

    def track(self, attr: Any) -> Any:
        if is_plain_variable(attr):
            adopt(self.layer, attr)
        elif isinstance(attr, tf.Module) and not is_among(attr, self.modules):
            self.modules.append(attr)
        return super().track(attr)


def install(patches: Patches, era: Era) -> None:
    if era.has(Trait.VARIABLES_ONLY_IN_ATTRIBUTES):
        patches.wrap(keras.Layer, "__setattr__")(_adopt_attribute)
        return

    @patches.wrap(keras.Layer, "_initialize_tracker")
    def initialize(stock: Any, layer: Any) -> None:
        stock(layer)
        # Keras's own layers keep what they need in plain variables, and save it themselves.
        if type(layer._tracker) is Tracker and (is_users(layer) or isinstance(layer, keras.Model)):
            layer._tracker.__class__ = _HoldingTracker
            vars(layer._tracker).update(layer=layer, modules=[])

    def after_modules(stock: Any, layer: Any, *args: Any) -> Any:
        """A module may make its variables at its first call, so they are looked for late."""
        for module in getattr(layer._tracker, "modules", ()):
            for variable in module.variables:
                adopt(layer, variable)
        return stock(layer, *args)

    def late(stock: property) -> property:
        return property(lambda layer: after_modules(stock.fget, layer))

    patches.set(
        keras.Layer, weights=late(keras.Layer.weights), variables=late(keras.Layer.variables)
    )
    patches.wrap(keras.Layer, "save_own_variables")(after_modules)
    patches.wrap(keras.Layer, "load_own_variables")(after_modules)
    patches.set(
        tf.Module,
        variables=_with_layers(tf.Module.variables, "weights"),
        trainable_variables=_with_layers(tf.Module.trainable_variables, "trainable_weights"),
        non_trainable_variables=_with_layers(
            tf.Module.non_trainable_variables, "non_trainable_weights"
        ),
    )


def _adopt_attribute(stock: Any, layer: Any, name: str, value: Any) -> None:
    """Keras 2.3 looked at attributes, but not into lists."""
    stock(layer, name, value)
    if is_plain_variable(value) and is_users(layer):
        adopt(layer, value)


def _with_layers(stock: Any, kind: str) -> property:
    """In tf.keras a layer was a module, so a module had the variables of the layers in it."""

    def variables(module: Any) -> tuple[Any, ...]:
        layers = module._flatten(predicate=lambda x: isinstance(x, keras.Layer))
        found = [*stock.fget(module), *(v for layer in layers for v in getattr(layer, kind))]
        return tuple(distinct(found))

    return property(variables)

"""A `tf.Variable` or `tf.Module` that a layer holds is among its weights, and the reverse."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._by_identity import distinct, is_among
from optcompat._foreign_layers import refuse_as_a_part
from optcompat._held import adopt, adopt_from_modules, is_plain_variable
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Tracker
from optcompat._keras3_code import is_users


class _HoldingTracker(Tracker):
    """Keras shows a layer's tracker each attribute, and each item of a list or a dictionary."""

    layer: keras.Layer
    modules: list[Any]

    def track(self, attr: Any) -> Any:
        if is_plain_variable(attr):
            adopt(self.layer, attr)
        elif isinstance(attr, tf.Module) and not is_among(attr, self.modules):
            refuse_as_a_part(attr)
            self.modules.append(attr)
        return super().track(attr)


def install(patches: Patches, era: Era) -> None:
    if era.has(Trait.VARIABLES_ONLY_IN_ATTRIBUTES):
        patches.wrap(keras.Layer, "__setattr__")(_adopt_attribute)
        return

    def set_on_lambda(layer: keras.Layer, name: str, value: Any) -> None:
        """`layer.scale = variable` was the way to train what a Lambda's function closes over."""
        keras.Layer.__setattr__(layer, name, value)
        if is_plain_variable(value):
            adopt(layer, value)

    patches.set(keras.layers.Lambda, __setattr__=set_on_lambda)

    @patches.wrap(keras.Layer, "_initialize_tracker")
    def initialize(stock: Stock, layer: keras.Layer) -> None:
        stock(layer)
        # Keras's own layers keep what they need in plain variables, and save it themselves.
        if type(layer._tracker) is Tracker and (is_users(layer) or isinstance(layer, keras.Model)):
            layer._tracker.__class__ = _HoldingTracker
            vars(layer._tracker).update(layer=layer, modules=[])

    def after_modules(stock: Stock, layer: keras.Layer, *args: Any) -> Any:
        adopt_from_modules(layer)
        return stock(layer, *args)

    for name in ("weights", "variables", "save_own_variables", "load_own_variables"):
        patches.wrap(keras.Layer, name)(after_modules)
    for kind in ("", "trainable_", "non_trainable_"):
        patches.wrap(tf.Module, f"{kind}variables")(partial(_with_layers, f"{kind}weights"))


def _adopt_attribute(stock: Stock, layer: keras.Layer, name: str, value: Any) -> None:
    """Keras 2.3 looked at attributes, but not into lists."""
    stock(layer, name, value)
    if is_plain_variable(value) and is_users(layer):
        adopt(layer, value)


def _with_layers(kind: str, stock: Stock, module: tf.Module) -> tuple[Any, ...]:
    """In tf.keras a layer was a module, so a module had the variables of the layers in it."""
    layers = module._flatten(predicate=lambda x: isinstance(x, keras.Layer))
    found = [*stock(module), *(v for layer in layers for v in getattr(layer, kind))]
    return tuple(distinct(found))

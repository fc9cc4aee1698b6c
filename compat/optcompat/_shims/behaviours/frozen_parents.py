"""Nothing inside a frozen layer or model trains, whatever its own flag says.

After `base.trainable = False` and `base.layers[-1].trainable = True`, Keras 3 trains that layer.
"""

from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._shims.behaviours.trainable_at_compile import set_own_flag, unfrozen_layers

Layer = keras.layers.Layer


def _hidden(layer: Any) -> set[int]:
    """The ids of the variables that are frozen only by a layer around them."""
    layers = layer._flatten_layers()
    if all(inner.trainable or not inner._layers for inner in layers):
        return set()
    own = {id(v) for inner in layers for v in inner._trainable_variables if v.trainable}
    return own - {id(v) for inner in unfrozen_layers(layer) for v in inner._trainable_variables}


def _without_hidden(stock: property) -> property:
    def trainable(layer: Any) -> list[Any]:
        listed, hidden = stock.__get__(layer), _hidden(layer)
        return [variable for variable in listed if id(variable) not in hidden] if hidden else listed

    return stock.getter(trainable)


def _with_hidden(stock: property, kind: str) -> property:
    def non_trainable(layer: Any) -> list[Any]:
        listed = stock.__get__(layer)
        if not (hidden := _hidden(layer)):
            return listed
        hidden.update(map(id, listed))
        return [variable for variable in getattr(layer, kind) if id(variable) in hidden]

    return stock.getter(non_trainable)


def install(patches: Patches, era: Era) -> None:
    for kind in ("weights", "variables"):
        trainable, others = f"trainable_{kind}", f"non_trainable_{kind}"
        patches.set(Layer, **{trainable: _without_hidden(getattr(Layer, trainable))})
        patches.set(Layer, **{others: _with_hidden(getattr(Layer, others), kind)})
    if era.has(
        Trait.MODEL_FLAG_LEAVES_LAYERS
    ):  # `model.trainable = True` did not thaw the layers that were frozen.
        patches.set(keras.Model, trainable=keras.Model.trainable.setter(set_own_flag))

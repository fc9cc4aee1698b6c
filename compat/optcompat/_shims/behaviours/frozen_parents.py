"""Nothing inside a frozen layer or model trains, whatever its own flag says.

After `base.trainable = False` and `base.layers[-1].trainable = True`, Keras 3 trains that layer.
"""

from functools import partial

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._shims.behaviours.trainable_at_compile import set_own_flag, unfrozen_layers

Layer = keras.layers.Layer


def _hidden(layer: keras.Layer) -> set[int]:
    """The ids of the variables that are frozen only by a layer around them."""
    layers = layer._flatten_layers()
    if all(inner.trainable or not inner._layers for inner in layers):
        return set()
    own = {id(v) for inner in layers for v in inner._trainable_variables if v.trainable}
    return own - {id(v) for inner in unfrozen_layers(layer) for v in inner._trainable_variables}


def _without_hidden(stock: Stock, layer: keras.Layer) -> list[keras.Variable]:
    listed, hidden = stock(layer), _hidden(layer)
    return [variable for variable in listed if id(variable) not in hidden] if hidden else listed


def _with_hidden(kind: str, stock: Stock, layer: keras.Layer) -> list[keras.Variable]:
    listed: list[keras.Variable] = stock(layer)
    if not (hidden := _hidden(layer)):
        return listed
    hidden.update(map(id, listed))
    return [variable for variable in getattr(layer, kind) if id(variable) in hidden]


def install(patches: Patches, era: Era) -> None:
    for kind in ("weights", "variables"):
        patches.wrap(Layer, f"trainable_{kind}")(_without_hidden)
        patches.wrap(Layer, f"non_trainable_{kind}")(partial(_with_hidden, kind))
    if era.has(Trait.MODEL_FLAG_LEAVES_LAYERS):
        patches.replace_setter(keras.Model, "trainable", set_own_flag)

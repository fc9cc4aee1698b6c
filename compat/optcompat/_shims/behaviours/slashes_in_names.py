"""Names such as `conv1/bn`, which Keras 3 refuses.

A layer keeps its name, since programs test it. A `.keras` file gets `conv1_bn`, so that plain
Keras 3 loads it, and `get_layer` finds the layer under either.
"""

from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import name_scope, saving_lib


def install(patches: Patches, era: Era) -> None:
    patches.wrap(keras.Operation, "__init__")(_keep_name)
    patches.wrap(name_scope, "__init__")(_enter_scope)
    patches.wrap(keras.Variable, "__init__")(_make_variable)
    patches.wrap(keras.Model, "get_layer")(_get_layer)
    patches.wrap(saving_lib, "save_model")(_save_model)


def _allowed(name: Any) -> Any:
    return keras3_name(name) if isinstance(name, str) else name


def _keep_name(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
    name = kwargs.get("name")
    if _allowed(name) == name:
        return stock(layer, *args, **kwargs)
    stock(layer, *args, **kwargs | {"name": _allowed(name)})
    layer.name = name


def _enter_scope(stock: Stock, scope: Any, name: Any, *args: Any, **kwargs: Any) -> None:
    stock(scope, _allowed(name), *args, **kwargs)


def _make_variable(
    stock: Stock, variable: Any, *args: Any, name: Any = None, **kwargs: Any
) -> None:
    stock(variable, *args, name=_allowed(name), **kwargs)


def _get_layer(stock: Stock, model: keras.Model, name: Any = None, index: Any = None) -> Any:
    kept = _allowed(name) == name or any(layer.name == name for layer in model.layers)
    return stock(model, name if kept else _allowed(name), index)


def _save_model(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
    layers = model._flatten_layers() if isinstance(model, keras.Layer) else []
    names = [(layer, layer.name) for layer in layers if "/" in layer.name]
    for layer, name in names:
        layer.name = keras3_name(name)
    try:
        return stock(model, *args, **kwargs)
    finally:
        for layer, name in names:
            layer.name = name

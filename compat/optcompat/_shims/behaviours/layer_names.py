"""The names that layers get when they are given none, such as `input_1` and `dense_1`."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional, naming


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Operation, "__init__")
    def init(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
        if isinstance(layer, keras.Layer) and not args and kwargs.get("name") is None:
            kwargs["name"] = _new_name(layer, era)
        stock(layer, *args, **kwargs)

    @patches.wrap(keras.layers.InputLayer, "__init__")
    def init_input(
        stock: Stock, layer: keras.Layer, *args: Any, name: Any = None, **kwargs: Any
    ) -> None:
        """Its tensor gets this name too, by which a dictionary of arrays is fed."""
        stock(layer, *args, name=name or _from_one("input"), **kwargs)


def _new_name(layer: keras.Layer, era: Era) -> str:
    cls = type(layer)
    prefix = "model" if cls is Functional else naming.to_snake_case(cls.__name__)
    return _from_one(prefix) if era.has(Trait.NAMES_COUNT_FROM_ONE) else naming.uniquify(prefix)


def _from_one(prefix: str) -> str:
    return f"{prefix}_{naming.get_uid(prefix)}"

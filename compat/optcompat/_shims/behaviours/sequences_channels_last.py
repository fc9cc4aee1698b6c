"""`Conv1D` and its kin took no notice of `image_data_format`."""

from typing import Any

import keras

from optcatalog.api.layer_arguments import ONE_DIMENSION
from optcatalog.api.paths import keras3_signature
from optcatalog.api.releases import interface
from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    for name in ONE_DIMENSION.split():
        old = interface(era.name).signature(f"keras.layers.{name}")
        if old and old.defaults["data_format"] == "channels_last":
            patches.wrap(getattr(keras.layers, name), "__init__")(_channels_last(name))


def _channels_last(name: str) -> Any:
    position = keras3_signature(f"keras.layers.{name}").positional.index("data_format")

    def init(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
        if len(args) <= position:
            kwargs.setdefault("data_format", "channels_last")
        stock(layer, *args, **kwargs)

    return init

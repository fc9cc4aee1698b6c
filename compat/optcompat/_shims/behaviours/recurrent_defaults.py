"""The defaults of the recurrent layers."""

import inspect
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers.numerics import legacy_hard_sigmoid


def _defaults(name: str, era: Era) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    if era.has(Trait.HARD_SIGMOID_GATES) or name.startswith("Conv"):
        defaults["recurrent_activation"] = legacy_hard_sigmoid
    if era.has(Trait.GRU_RESETS_BEFORE) and name.startswith("GRU"):
        defaults["reset_after"] = False
    return defaults


def install(patches: Patches, era: Era) -> None:
    for name in ("LSTM", "LSTMCell", "GRU", "GRUCell", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"):
        if defaults := _defaults(name, era):
            _change_defaults(patches, getattr(keras.layers, name), defaults)


def _change_defaults(patches: Patches, cls: type, defaults: dict[str, Any]) -> None:
    names = list(inspect.signature(vars(cls)["__init__"]).parameters)[1:]

    @patches.wrap(cls, "__init__")
    def init(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
        unset = {key: value for key, value in defaults.items() if key not in names[: len(args)]}
        stock(layer, *args, **{**unset, **kwargs})

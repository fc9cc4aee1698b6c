"""The defaults of the recurrent layers."""

import functools
import inspect
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._layers.changes import changes, stock_class
from optcompat._layers.numerics import legacy_hard_sigmoid


def _defaults(name: str, era: Era) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    if era.has(Trait.HARD_SIGMOID_GATES) or name.startswith("Conv"):
        defaults["recurrent_activation"] = legacy_hard_sigmoid
    if era.has(Trait.GRU_RESETS_BEFORE) and name.startswith("GRU"):
        defaults["reset_after"] = False
    return defaults


@functools.cache
def _parameters(name: str) -> list[str]:
    return list(inspect.signature(stock_class(name).__init__).parameters)[1:]


def _init(name: str, era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kw: Any) -> None:
    by_position = _parameters(name)[: len(args)]
    unset = {key: value for key, value in _defaults(name, era).items() if key not in by_position}
    stock(layer, *args, **{**unset, **kw})


for _name in ("LSTM", "LSTMCell", "GRU", "GRUCell", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"):
    changes("recurrent_defaults", _name, "__init__")(functools.partial(_init, _name))

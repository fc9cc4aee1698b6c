"""`model.input` of `Model([x], [y])`, and `model.layers[0].input`, are tensors and not lists."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional


def install(patches: Patches, era: Era) -> None:
    for name in ("input", "output"):
        patches.wrap(Functional, name)(_single)
    patches.replace(keras.layers.InputLayer, input=keras.layers.InputLayer.output)


def _single(stock: Stock, model: keras.Model) -> Any:
    tensors = stock(model)
    return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors

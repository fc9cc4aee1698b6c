"""`model.input` of `Model([x], [y])`, and `model.layers[0].input`, are tensors and not lists."""

from typing import Any

import keras
from keras.src.models.functional import Functional

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    patches.set(Functional, input=_single(Functional.input), output=_single(Functional.output))
    patches.set(keras.layers.InputLayer, input=keras.layers.InputLayer.output)


def _single(stock: Any) -> property:
    def read(model: Any) -> Any:
        tensors = stock.fget(model)
        return tensors[0] if isinstance(tensors, list) and len(tensors) == 1 else tensors

    return property(read)

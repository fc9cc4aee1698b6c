"""The rows about methods and attributes that Keras 3's classes have lost."""

from collections.abc import Callable
from typing import Any

import keras

from optcatalog.api import paths
from optcatalog.api.rows import NotCovered
from optcatalog.eras import Era
from optcompat._errors import MissingAttributeError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import load


class Attribute:
    """Like `property`, but an object may still assign an attribute of its own under this name."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self.read(instance)


def install(patches: Patches, era: Era) -> None:
    for name, rows in paths.members(era).items():
        for row in rows:
            if isinstance(row, NotCovered):
                member: Any = Attribute(_refusal(row))
            else:
                member = Attribute(load(row.helper)) if row.is_attribute else load(row.helper)
            patches.set(load(paths.preferred(row.old.rpartition(".")[0])), **{name: member})

    @patches.wrap(keras.Sequential, "_maybe_rebuild")
    def maybe_rebuild(stock: Stock, model: keras.Model) -> None:
        """Keras 3 builds a model whose first layer has `input_shape`, which only a model had."""
        if model._layers and not isinstance(
            model._layers[0], keras.Model | keras.layers.InputLayer
        ):
            model.built, model._functional = False, None
        else:
            stock(model)


def _refusal(row: NotCovered) -> Callable[[Any], Any]:
    def refuse(instance: Any) -> Any:
        raise MissingAttributeError(row.message())

    return refuse

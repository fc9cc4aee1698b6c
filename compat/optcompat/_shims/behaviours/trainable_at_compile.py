"""What a model trains is fixed by `compile()`. The usual GAN depends on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

Flags = list[tuple[Any, bool]]


class _Compiled:
    """Layers with their `trainable`. Keras would save the layers of a bare list a second time."""

    def __init__(self, model: keras.Model) -> None:
        self.layers: Flags = [(layer, layer.trainable) for layer in model._flatten_layers()]
        self.normalizations: Flags | None = None
        """Whose moving statistics are updated. Standalone Keras fixed that at the first step."""


def unfrozen_layers(layer: keras.Layer) -> Iterator[Any]:
    """The layers that are trainable, and are held by nothing but trainable ones."""
    if layer.trainable:
        yield layer
        for inner in layer._layers:
            yield from unfrozen_layers(inner)


def set_own_flag(layer: keras.Layer, value: Any) -> None:
    """Unlike Keras's setter, this leaves the inner layers alone."""
    vars(layer)["_trainable"] = bool(value)
    for variable in layer._trainable_variables:
        variable.trainable = bool(value)


@contextmanager
def _in_force(flags: Flags) -> Iterator[None]:
    changed = [(layer, flag) for layer, flag in flags if layer.trainable != flag]
    for layer, flag in changed:
        set_own_flag(layer, flag)
    try:
        yield
    finally:
        for layer, flag in changed:
            set_own_flag(layer, not flag)


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> None:
        stock(model, *args, **kwargs)
        vars(model)["_at_compile"] = _Compiled(model)

    def as_compiled(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
        if (compiled := vars(model).get("_at_compile")) is None:
            return stock(model, *args, **kwargs)
        if era.has(Trait.STATISTICS_FIXED_AT_FIRST_STEP) and compiled.normalizations is None:
            unfrozen = set(map(id, unfrozen_layers(model)))
            compiled.normalizations = [
                (layer, id(layer) in unfrozen)
                for layer in model._flatten_layers()
                if isinstance(layer, keras.layers.BatchNormalization)
            ]
        with _in_force(compiled.layers):
            return stock(model, *args, **kwargs)

    for method in ("fit", "train_on_batch"):
        patches.wrap(keras.Model, method)(as_compiled)

    @patches.wrap(keras.Model, "train_step")
    def train_step(stock: Stock, model: keras.Model, *args: Any) -> Any:
        normalizations = getattr(vars(model).get("_at_compile"), "normalizations", None)
        # For the `batch_normalization` shim. Not through `trainable`: the weights may still train.
        for layer, moves in normalizations or []:
            vars(layer)["_moves_statistics"] = moves
        try:
            return stock(model, *args)
        finally:
            for layer, _ in normalizations or []:
                vars(layer).pop("_moves_statistics", None)

"""What a model trains is fixed by `compile()`. The usual GAN depends on it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._shims.patches import Patches

Flags = list[tuple[Any, bool]]


class _Compiled:
    """Each layer's `trainable` at `compile()`. Keras would save the layers of a bare list again."""

    def __init__(self, model: Any, era: Era) -> None:
        self._era = era
        self._layers = self._flags(model)
        self._normalizations: Flags | None = None

    def _flags(self, model: Any) -> Flags:
        layers = model._flatten_layers()
        if not self._era.standalone:
            return [(layer, layer.trainable) for layer in layers]
        # A frozen model's layers kept their own flags there, but were frozen with it.
        training = {id(layer) for layer in unfrozen_layers(model)}
        return [(layer, id(layer) in training) for layer in layers]

    @contextmanager
    def in_force(self, model: Any) -> Iterator[None]:
        if self._normalizations is None:
            # Standalone Keras decided only at the first step whose moving statistics to update.
            flags = self._flags(model) if self._era.standalone else []
            kind = keras.layers.BatchNormalization
            self._normalizations = [pair for pair in flags if isinstance(pair[0], kind)]
        changed = [(layer, flag) for layer, flag in self._layers if layer.trainable != flag]
        before = [(layer, layer.trainable) for layer, _ in (*changed, *self._normalizations)]
        _set(changed, with_variables=True)
        _set(self._normalizations, with_variables=False)
        try:
            yield
        finally:
            _set(before, with_variables=False)
            _set([(layer, not flag) for layer, flag in changed], with_variables=True)


def unfrozen_layers(layer: Any) -> Iterator[Any]:
    """The layers that are trainable, and are held by nothing but trainable ones."""
    if layer.trainable:
        yield layer
        for inner in layer._layers:
            yield from unfrozen_layers(inner)


def _set(flags: Iterable[tuple[Any, bool]], *, with_variables: bool) -> None:
    """Unlike Keras's setter, this leaves the inner layers alone."""
    for layer, flag in flags:
        vars(layer)["_trainable"] = flag
        for variable in layer._trainable_variables if with_variables else ():
            variable.trainable = flag


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(stock: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        stock(model, *args, **kwargs)
        vars(model)["_trainable_at_compile"] = _Compiled(model, era)

    def as_compiled(stock: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
        if (compiled := vars(model).get("_trainable_at_compile")) is None:
            return stock(model, *args, **kwargs)
        with compiled.in_force(model):
            return stock(model, *args, **kwargs)

    for method in ("fit", "train_on_batch"):
        patches.wrap(keras.Model, method)(as_compiled)

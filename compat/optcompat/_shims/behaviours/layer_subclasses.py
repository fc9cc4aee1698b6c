"""In Keras 3, `kernel` and `embeddings` are read-only, and only a built layer has them."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    layers = keras.layers
    for cls in (layers.Dense, layers.EinsumDense, layers.Conv2D):
        _make_assignable(patches, cls, "kernel")
    _make_assignable(patches, layers.Embedding, "embeddings")
    patches.set(layers.Dropout, _get_noise_shape=_noise_shape)


def _make_assignable(patches: Patches, cls: type, name: str) -> None:
    owner = next(base for base in cls.__mro__ if name in vars(base))  # All convolutions share one.
    stock, stored = vars(owner)[name], f"_{name}"

    def get(layer: Any) -> Any:
        return stock.fget(layer) if layer.built else getattr(layer, stored)

    def assign(layer: Any, value: Any) -> None:
        vars(layer)[stored] = value  # `Layer.__setattr__` has already tracked it.

    patches.replace(owner, **{name: property(get, assign)})


def _noise_shape(layer: Any, inputs: Any) -> Any:
    if layer.noise_shape is None:
        return None
    sizes = zip(layer.noise_shape, keras.ops.shape(inputs), strict=True)
    return tuple(whole if size is None else size for size, whole in sizes)

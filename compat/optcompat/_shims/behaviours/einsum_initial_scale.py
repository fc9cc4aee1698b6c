"""Recent releases of Keras 3 take a kernel's fan-in and fan-out from the einsum's equation."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    patches.set(keras.layers.EinsumDense, _update_kernel_initializer=_as_given)


def _as_given(layer: Any, *axes: Any) -> Any:
    return layer.kernel_initializer

"""Recent releases of Keras 3 take a kernel's fan-in and fan-out from the einsum's equation."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._keras.checks import is_expected


def install(patches: Patches, era: Era) -> None:
    if is_expected("_update_kernel_initializer"):
        patches.replace(keras.layers.EinsumDense, _update_kernel_initializer=_as_given)


def _as_given(layer: Any, *axes: Any) -> Any:
    return layer.kernel_initializer

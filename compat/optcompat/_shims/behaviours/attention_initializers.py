"""The kernels of `EinsumDense`, and so of attention, start at the scale that their shape gives.

Later releases of Keras 3 work out the fans from the equation, which gives larger values.
"""

import keras

from optcatalog.eras import Era
from optcompat._shims.patches import Patches


def install(patches: Patches, era: Era) -> None:
    patches.set(
        keras.layers.EinsumDense,
        _update_kernel_initializer=lambda layer, *axes: layer.kernel_initializer,
    )

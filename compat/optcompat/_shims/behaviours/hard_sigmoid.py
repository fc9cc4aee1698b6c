"""`hard_sigmoid` has the slope 0.2. In Keras 3 it is 1/6."""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._keras import ALL_OBJECTS_DICT
from optcompat._layers.numerics import legacy_hard_sigmoid
from optcompat._shims.modules import put


def install(patches: Patches, era: Era) -> None:
    patches.set_item(ALL_OBJECTS_DICT, "hard_sigmoid", legacy_hard_sigmoid)
    put(patches, "keras.activations.hard_sigmoid", legacy_hard_sigmoid)

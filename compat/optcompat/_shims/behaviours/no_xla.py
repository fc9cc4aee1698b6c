"""XLA is off unless `compile(jit_compile=True)` asks for it. Keras 3 takes it on any GPU."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    patches.replace(keras.Model, _resolve_auto_jit_compile=lambda model: False)

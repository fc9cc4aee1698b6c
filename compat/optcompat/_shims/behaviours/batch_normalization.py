"""BatchNormalization's statistics while training."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers.batch_normalization import Statistics


def install(patches: Patches, era: Era) -> None:
    statistics, cls = Statistics.of(era), keras.layers.BatchNormalization
    patches.wrap(cls, "call")(statistics.normalize)
    if keras.backend.backend() == "jax":
        patches.set(cls, variables=property(statistics.variables))

"""`TimeDistributed` calls its layer once, on the steps of all rows as one batch."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers.time_distributed import call_on_all_steps


def install(patches: Patches, era: Era) -> None:
    patches.replace(keras.layers.TimeDistributed, call=call_on_all_steps)

"""`TimeDistributed` calls its layer once, on the steps of all rows as one batch."""

from types import SimpleNamespace
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers import masking


def install(patches: Patches, era: Era) -> None:
    def call(layer: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        settings: Any = SimpleNamespace(layer=layer.layer, all_steps=True)
        return masking.TimeDistributed.call(settings, inputs, training, mask)

    patches.replace(keras.layers.TimeDistributed, call=call)

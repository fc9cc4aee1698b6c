"""Losses and metrics as Keras 2 paired, masked, weighted, named and ordered them.

This is one behaviour because the mask moves: Keras 2's `compile` turned it into sample weights,
while in Keras 3 each loss and metric reads it from the prediction.
"""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._model.stages import compiling, loss_objects, results


def install(patches: Patches, era: Era) -> None:
    for part in (compiling, results, loss_objects):
        part.install(patches, era)

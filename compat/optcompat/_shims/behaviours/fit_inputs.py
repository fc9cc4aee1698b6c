"""The data that `fit`, `evaluate`, `predict` and the `_on_batch` calls take, and its order."""

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.patches import Patches
from optcompat._model.stages import feeding


def install(patches: Patches, era: Era) -> None:
    feeding.install(patches, era)
    if ON_TENSORFLOW:
        from optcompat._model.stages import tracing

        tracing.install(patches, era)
    # Many a Sequence has `self.num_batches = n`, where Keras 3 has a read-only property.
    count = keras.utils.PyDataset.num_batches
    counted = property(
        lambda sequence: vars(sequence).get("num_batches") or count.fget(sequence),
        lambda sequence, value: vars(sequence).update(num_batches=value),
    )
    patches.replace(keras.utils.PyDataset, num_batches=counted)

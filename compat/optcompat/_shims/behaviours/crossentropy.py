"""Cross-entropy of probabilities near 0 and 1.

Up to Keras 2.2 they were always clipped, so a confidently wrong row had no gradient. Later releases
use the logits where they can, as Keras 3 does, and otherwise add epsilon inside the binary log.
"""

from typing import Any

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_backend as tf_keras_backend
from optcompat._keras import ops_module as ops_in_losses
from optcompat._layers.losses import without_logits
from optcompat._model.values import as_floats
from optcompat._shims.modules import put

_NAMES = ("binary_crossentropy", "categorical_crossentropy", "sparse_categorical_crossentropy")


def _clipped(
    stock: Stock, target: Any, output: Any, from_logits: bool = False, *args: Any, **kwargs: Any
) -> Any:
    output = output if from_logits else without_logits(output)
    return stock(target, output, from_logits, *args, **kwargs)


def _with_epsilon(stock: Stock, target: Any, output: Any, from_logits: bool = False) -> Any:
    # Only a tensor in a graph has an `op`.
    is_sigmoid = getattr(getattr(output, "op", None), "type", None) == "Sigmoid"
    if from_logits or is_sigmoid or hasattr(output, "_keras_logits"):
        return stock(target, output, from_logits)
    output = as_floats(output)
    return tf_keras_backend.binary_crossentropy(ops_in_losses.cast(target, output.dtype), output)


def install(patches: Patches, era: Era) -> None:
    if not era.has(Trait.CLIPPED_CROSSENTROPY):
        if ON_TENSORFLOW:
            patches.wrap(ops_in_losses, "binary_crossentropy")(_with_epsilon)
        return
    for name in _NAMES:
        patches.wrap(ops_in_losses, name)(_clipped)
    put(patches, "keras.backend.binary_crossentropy", ops_in_losses.binary_crossentropy)

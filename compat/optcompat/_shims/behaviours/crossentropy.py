"""Cross-entropy of probabilities near 0 and 1.

Keras 3 uses the logits behind any softmax or sigmoid. Older releases used fewer, or none, and then
clipped the probabilities, so that a confidently wrong row had no gradient.
"""

from functools import partial
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stage, Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_backend
from optcompat._keras import ops_module as ops_in_losses
from optcompat._layers.losses import FITTING_ACTIVATION, binary_terms_with_epsilon, without_logits
from optcompat._rule import Tensor
from optcompat._shims.modules import put


def install(patches: Patches, era: Era) -> None:
    for name, activation in FITTING_ACTIVATION.items():
        patches.wrap(ops_in_losses, name)(partial(_crossentropy, era, activation))
    if era.has(Trait.CLIPPED_CROSSENTROPY):
        put(patches, "keras.backend.binary_crossentropy", ops_in_losses.binary_crossentropy)
    # What runs eagerly here was in a graph in some releases, where they saw the last op.
    if not era.has(Trait.LOGITS_ONLY_OF_ACTIVATIONS) or era.has(Trait.GRAPH_MODE):
        _change_in_backend(patches, "sigmoid", _keeping_logits)
    if not era.has(Trait.LOGITS_ONLY_OF_ACTIVATIONS):
        return
    if not era.has(Trait.GRAPH_MODE):
        _change_in_backend(patches, "softmax", _as_a_plain_op)
    if not era.has(Trait.SOFTMAX_LAYER_AS_ACTIVATION):
        patches.wrap(keras.layers.Softmax, "call")(_as_a_plain_op)


def _change_in_backend(patches: Patches, name: str, stage: Stage) -> None:
    if ON_TENSORFLOW:
        put(patches, f"keras.backend.{name}", patches.hooked(getattr(legacy_backend, name), stage))


def _keeping_logits(stock: Stock, x: Tensor) -> Tensor:
    outputs = stock(x)
    outputs._keras_logits = x
    return outputs


def _as_a_plain_op(stock: Stock, *args: Any, **kwargs: Any) -> Tensor:
    outputs = stock(*args, **kwargs)
    getattr(outputs, "__dict__", {}).pop("_keras_logits", None)
    return outputs


def _crossentropy(
    era: Era,
    activation: str,
    stock: Stock,
    target: Tensor,
    output: Tensor,
    from_logits: bool = False,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    if isinstance(output, keras.KerasTensor) or _takes_logits(era, activation, output, from_logits):
        return stock(target, output, from_logits, *args, **kwargs)
    # Keras 3 has no logits on other backends, even where the old release did.
    adds_epsilon = ON_TENSORFLOW and not era.has(Trait.CLIPPED_CROSSENTROPY)
    if activation == "sigmoid" and adds_epsilon and not from_logits:
        return binary_terms_with_epsilon(target, output)
    return stock(target, without_logits(output), from_logits, *args, **kwargs)


def _takes_logits(era: Era, activation: str, output: Tensor, from_logits: bool) -> bool:
    """Whether the release went from the output back to the logits that it was made of."""
    if era.has(Trait.CLIPPED_CROSSENTROPY):
        return False
    by_activation = hasattr(output, "_keras_logits")
    last_op = getattr(getattr(output, "op", None), "type", "").lower()  # Only in a graph.
    if not era.has(Trait.LOGITS_FROM_LAST_OP):
        return by_activation or last_op == activation
    if from_logits or (by_activation and activation == "softmax" and len(output.shape) > 2):
        return False
    # What runs eagerly here was in a graph then, in a release that had nothing else.
    return last_op == activation if last_op else by_activation and era.has(Trait.GRAPH_MODE)

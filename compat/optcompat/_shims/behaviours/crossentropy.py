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
from optcompat._layers.logits import Origin, note_origin, origin_of
from optcompat._layers.losses import FITTING_ACTIVATION, binary_terms_with_epsilon, without_logits
from optcompat._rule import Tensor
from optcompat._shims.modules import put


def install(patches: Patches, era: Era) -> None:
    for name, activation in FITTING_ACTIVATION.items():
        patches.wrap(ops_in_losses, name)(partial(_crossentropy, era, activation))
    if era.has(Trait.CLIPPED_CROSSENTROPY):
        put(patches, "keras.backend.binary_crossentropy", ops_in_losses.binary_crossentropy)
    (_correct_the_logits if ON_TENSORFLOW else _keep_the_logits)(patches, era)


def _keep_the_logits(patches: Patches, era: Era) -> None:
    """On JAX and torch. Each op counts as part of a graph, as it was in `fit`."""

    def op(name: str, by_activation: bool, stock: Stock, x: Tensor, *args: Any, **kw: Any) -> Any:
        return note_origin(stock(x, *args, **kw), Origin(name, by_activation, x))

    for name in ("softmax", "sigmoid"):
        patches.wrap(keras.ops, name)(partial(op, name, False))
        patches.wrap(ops_in_losses, name)(partial(op, name, True))  # What the activations call.
    as_activation = era.has(Trait.SOFTMAX_LAYER_AS_ACTIVATION) or not era.has(
        Trait.LOGITS_ONLY_OF_ACTIVATIONS
    )

    @patches.wrap(keras.layers.Softmax, "call")
    def softmax_layer(stock: Stock, layer: keras.Layer, inputs: Tensor, mask: Any = None) -> Tensor:
        outputs = stock(layer, inputs, mask)
        if mask is None and layer.axis in (-1, len(inputs.shape) - 1):
            note_origin(outputs, Origin("softmax", as_activation, inputs))
        return outputs


def _correct_the_logits(patches: Patches, era: Era) -> None:
    """On TensorFlow, where Keras 3 keeps them behind other ops than the release did."""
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
    if isinstance(output, keras.KerasTensor):
        return stock(target, output, from_logits, *args, **kwargs)
    if _takes_logits(era, activation, output, from_logits):
        if (logits := origin_of(output).logits) is not None:
            output, from_logits = logits, True
        return stock(target, output, from_logits, *args, **kwargs)
    if activation == "sigmoid" and not (from_logits or era.has(Trait.CLIPPED_CROSSENTROPY)):
        return binary_terms_with_epsilon(target, output)
    return stock(target, without_logits(output), from_logits, *args, **kwargs)


def _takes_logits(era: Era, activation: str, output: Tensor, from_logits: bool) -> bool:
    """Whether the release went from the output back to the logits that it was made of."""
    if era.has(Trait.CLIPPED_CROSSENTROPY):
        return False
    last_op, by_activation, _ = origin_of(output)
    if not era.has(Trait.LOGITS_FROM_LAST_OP):
        return by_activation or last_op == activation
    if from_logits or (by_activation and activation == "softmax" and len(output.shape) > 2):
        return False
    # What runs eagerly here was in a graph then, in a release that had nothing else.
    return last_op == activation if last_op else by_activation and era.has(Trait.GRAPH_MODE)

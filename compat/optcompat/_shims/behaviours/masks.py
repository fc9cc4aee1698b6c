"""Keras's own classes treat masks as the layers of `optcompat._layers.masking` do."""

from types import SimpleNamespace
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Merge, any_symbolic_tensors, get_keras_mask, set_keras_mask
from optcompat._layers import masking

_MERGES = {getattr(keras.layers, mode): mode for mode in masking.MaskedMerge.MODES}


def install(patches: Patches, era: Era) -> None:
    layers = keras.layers

    def passing_masks(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
        stock(layer, *args, **kwargs)
        layer.supports_masking = True
        if era.has(Trait.BIDIRECTIONAL_REPEATS_OUTPUT) and isinstance(layer, layers.Bidirectional):
            for direction in (layer.forward_layer, layer.backward_layer):
                direction.zero_output_for_mask = False  # A masked step repeats the last output.

    for cls in (layers.RNN, layers.Bidirectional, layers.TimeDistributed):
        patches.wrap(cls, "__init__")(passing_masks)
    patches.replace(layers.TimeDistributed, compute_mask=masking.TimeDistributed.compute_mask)

    @patches.wrap(keras.Layer, "__call__")
    def call(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        """Keras 3 gives no mask to a layer with several tensor arguments, as `initial_state`."""
        if args and len(args) + len(kwargs) > 1 and _lacks_mask(layer, args, kwargs):
            mask = keras.tree.map_structure(get_keras_mask, args[0])
            if any(m is not None for m in keras.tree.flatten(mask)):
                kwargs["mask"] = mask
        return stock(layer, *args, **kwargs)

    @patches.wrap(Merge, "call")
    def merge(stock: Stock, layer: keras.Layer, inputs: Any) -> Any:
        if type(layer) in _MERGES and any(get_keras_mask(x) is not None for x in inputs):
            return masking.MaskedMerge.call(_settings(layer), inputs)
        return stock(layer, inputs)

    def merge_masks(layer: keras.Layer, inputs: Any, mask: Any = None) -> Any:
        return masking.MaskedMerge.compute_mask(_settings(layer), inputs, mask)

    for cls in (Merge, layers.Concatenate):
        patches.replace(cls, compute_mask=merge_masks)

    @patches.wrap(layers.MultiHeadAttention, "call")
    def attend(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        """Keras 3 takes the masks off the inputs, so that later layers miss them."""
        masked = [(x, get_keras_mask(x)) for x in (*args, *kwargs.values())]
        outputs = stock(layer, *args, **kwargs)
        for x, mask in masked:
            if mask is not None:
                set_keras_mask(x, mask)
        return outputs

    if era.has(Trait.MASKED_STEPS_GIVE_STATE):

        @patches.wrap(layers.RNN, "inner_loop")
        def loop(
            stock: Stock,
            layer: keras.Layer,
            sequences: Any,
            initial_state: Any,
            mask: Any,
            training: Any = False,
        ) -> Any:
            result = stock(layer, sequences, initial_state, mask, training)
            return masking.padded(layer, result, initial_state, mask)

    if era.has(Trait.SOFTMAX_IGNORES_MASK):
        patches.wrap(layers.Softmax, "call")(
            lambda stock, layer, inputs, mask=None: stock(layer, inputs)
        )


def _lacks_mask(layer: keras.Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = layer.call_signature_parameters[: len(args)]
    if not layer._call_has_mask_arg or "mask" in given or kwargs.get("mask") is not None:
        return False
    return not any_symbolic_tensors(args, kwargs)


def _settings(layer: keras.Layer) -> Any:
    mode = next((mode for cls, mode in _MERGES.items() if isinstance(layer, cls)), None)
    return SimpleNamespace(mode=mode, axis=getattr(layer, "axis", -1))

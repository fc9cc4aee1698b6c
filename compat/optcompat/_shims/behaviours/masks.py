"""Keras's own classes take, merge, pass on and drop masks as they did in Keras 2."""

from functools import partial
from typing import Any

import keras
from keras import layers

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Merge, get_keras_mask
from optcompat._layers import changes, masking, recurrent
from optcompat._layers.time_distributed import mask_through_time
from optcompat._rule import Tensor

_MODES = {getattr(layers, mode): mode for mode in masking.MERGES}


def install(patches: Patches, era: Era) -> None:
    patches.wrap(keras.Layer, "__call__")(masking.call_with_first_mask)
    _over_time(patches, era)
    _in_merges(patches)
    use_masks = not era.has(Trait.ATTENTION_IGNORES_MASKS)
    patches.wrap(layers.MultiHeadAttention, "call")(partial(masking.attend, use_masks))
    if not use_masks:
        patches.replace(layers.MultiHeadAttention, compute_mask=_no_mask)
    changes.apply(patches, era, "masks")
    for name in masking.MASK_ENDS_AT:
        patches.replace(getattr(layers, name), compute_mask=_no_mask)
    patches.replace(layers.Rescaling, compute_mask=_mask_after_rescaling)

    @patches.wrap(layers.Identity, "call")
    def copy(stock: Stock, layer: keras.Layer, inputs: Any) -> Any:
        """Keras 3 gives back the very tensor, with the mask on it."""
        return keras.tree.map_structure(_without_mask, stock(layer, inputs))


def _over_time(patches: Patches, era: Era) -> None:
    def passing_masks(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
        stock(layer, *args, **kwargs)
        layer.supports_masking = True
        if era.has(Trait.BIDIRECTIONAL_REPEATS_OUTPUT) and isinstance(layer, layers.Bidirectional):
            recurrent.repeat_at_masked_steps(layer)

    for cls in (layers.RNN, layers.Bidirectional, layers.TimeDistributed):
        patches.wrap(cls, "__init__")(passing_masks)
    patches.replace(layers.TimeDistributed, compute_mask=mask_through_time)
    if era.has(Trait.MASKED_STEPS_GIVE_STATE):
        patches.wrap(layers.RNN, "inner_loop")(recurrent.loop_padded_with_state)
    elif not ON_TENSORFLOW:
        patches.wrap(layers.RNN, "inner_loop")(recurrent.loop_padded_with_zeros)


def _in_merges(patches: Patches) -> None:
    @patches.wrap(Merge, "call")
    def merge(stock: Stock, layer: keras.Layer, inputs: list[Tensor]) -> Tensor:
        if type(layer) in _MODES and any(get_keras_mask(x) is not None for x in inputs):
            return masking.merged(_MODES[type(layer)], getattr(layer, "axis", -1), inputs)
        return stock(layer, inputs)

    def merge_masks(layer: keras.Layer, inputs: list[Tensor], mask: Any = None) -> Tensor | None:
        if mask is not None and not all(isinstance(x, list | tuple) for x in (inputs, mask)):
            raise ValueError(f"`{layer.name}` takes a list of inputs and a list of their masks.")
        mode = "Concatenate" if isinstance(layer, layers.Concatenate) else None
        return masking.merged_mask(mode, getattr(layer, "axis", -1), inputs, mask)

    for cls in (Merge, layers.Concatenate):
        patches.replace(cls, compute_mask=merge_masks)


def _no_mask(layer: keras.Layer, inputs: Any, mask: Any = None) -> None:
    return None


def _mask_after_rescaling(layer: keras.Layer, inputs: Tensor, mask: Any = None) -> Tensor | None:
    """A converted model uses `Rescaling(1.0)` to copy a tensor together with its mask."""
    return mask if repr((layer.scale, layer.offset)) == "(1.0, 0.0)" else None


def _without_mask(x: Tensor) -> Tensor:
    return x if get_keras_mask(x) is None else keras.ops.multiply(x, 1)

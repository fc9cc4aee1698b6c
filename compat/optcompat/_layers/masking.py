"""How Keras 2 handed masks to layers, and merged them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import keras
from keras import ops

from optcompat._hooks.hook import Stock
from optcompat._keras import any_symbolic_tensors, get_keras_mask, set_keras_mask
from optcompat._registry import register
from optcompat._rule import Tensor

_PAIRWISE = {
    "Add": ops.add,
    "Average": ops.add,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
    "Multiply": ops.multiply,
    "Subtract": ops.subtract,
}
MERGES = (*_PAIRWISE, "Concatenate")
MASK_ENDS_AT = ("Identity", "Normalization", "Rescaling")
"""The layers that dropped a mask, which Keras 3 passes on."""


def merged(mode: str, axis: int, inputs: Sequence[Tensor]) -> Tensor:
    """What the merging layer of that name gave. Keras 3 leaves masked values out of the result."""
    if mode == "Concatenate":
        return ops.concatenate(list(inputs), axis)
    rank = max(len(x.shape) for x in inputs)
    aligned = []
    for x in inputs:
        while len(x.shape) < rank:
            x = ops.expand_dims(x, 1)
        aligned.append(x)
    result = reduce(_PAIRWISE[mode], aligned)
    return result / len(inputs) if mode == "Average" else result


def merged_mask(
    mode: str | None, axis: int, inputs: Sequence[Tensor], masks: Sequence[Tensor | None] | None
) -> Tensor | None:
    """A step is masked if any input masks it. In Keras 3, only if all inputs do."""
    if masks is None or all(mask is None for mask in masks):
        return None
    rank = len(inputs[0].shape)
    if mode == "Concatenate" and axis % rank != rank - 1:
        parts = [
            ops.ones_like(x[..., 0], "bool") if mask is None else mask
            for x, mask in zip(inputs, masks, strict=True)
        ]
        return ops.concatenate(parts, axis % rank)
    return reduce(ops.logical_and, [mask for mask in masks if mask is not None])


@register
class MaskedMerge(keras.layers.Layer):
    """The merging layer that `mode` names, such as `"Add"`, with Keras 2's treatment of masks."""

    def __init__(self, mode: str, axis: int = -1, **kwargs: Any) -> None:
        if mode not in MERGES:
            raise ValueError(f"`{mode}` is no way to merge. Use one of {', '.join(MERGES)}.")
        super().__init__(**kwargs)
        self.mode = mode
        self.axis = axis
        self.supports_masking = True

    def call(self, inputs: list[Tensor]) -> Tensor:
        return merged(self.mode, self.axis, inputs)

    def compute_mask(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> Tensor | None:
        return merged_mask(self.mode, self.axis, inputs, mask)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "axis": self.axis}


def call_with_first_mask(stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
    """`Layer.__call__`. Keras 3 gives no mask to a layer with several tensor arguments, such as an
    LSTM with `initial_state`. Keras 2 gave it the mask of the first argument."""
    if args and len(args) + len(kwargs) > 1 and _lacks_mask(layer, args, kwargs):
        mask = keras.tree.map_structure(get_keras_mask, args[0])
        if any(m is not None for m in keras.tree.flatten(mask)):
            kwargs["mask"] = mask
    return stock(layer, *args, **kwargs)


def _lacks_mask(layer: keras.Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    given = layer.call_signature_parameters[: len(args)]
    if not layer._call_has_mask_arg or "mask" in given or kwargs.get("mask") is not None:
        return False
    return not any_symbolic_tensors(args, kwargs)


@register
class MaskOf(keras.layers.Layer):
    """The mask of its input, to be given to a layer that is called with more than one tensor.

    In a converted model, it does for any layer what `call_with_first_mask` does.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_masking = True

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return ops.ones_like(inputs[..., 0], "bool") if mask is None else ops.copy(mask)

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return keras.KerasTensor((inputs.shape[:-1] if mask is None else mask.shape), "bool")

    def compute_mask(self, inputs: Tensor, mask: Tensor | None = None) -> None:
        return None


def attend(use_masks: bool, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
    """`MultiHeadAttention.call`. Keras 3 takes the masks off the inputs, so later layers miss them.

    Without `use_masks`, only an `attention_mask` counts.
    """
    masks = [(x, get_keras_mask(x)) for x in (*args, *kwargs.values())]
    masks = [(x, mask) for x, mask in masks if mask is not None]
    if not use_masks:
        kwargs |= dict.fromkeys(("query_mask", "value_mask", "key_mask"))
        for x, _ in masks:
            set_keras_mask(x, None)
    outputs = stock(layer, *args, **kwargs)
    for x, mask in masks:
        set_keras_mask(x, mask)
    return outputs

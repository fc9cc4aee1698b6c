"""Layers that treat masked steps as Keras 2 did."""

from functools import reduce
from typing import Any

import keras
from keras import ops

from optcompat._layers.numerics import register

_PAIRWISE = {
    "Add": ops.add,
    "Average": ops.add,
    "Maximum": ops.maximum,
    "Minimum": ops.minimum,
    "Multiply": ops.multiply,
    "Subtract": ops.subtract,
}


@register
class MaskedMerge(keras.layers.Layer):
    """The merging layer named by `mode`. A step is masked if any input masks it.

    Keras 3 masks a step only if all inputs do, and leaves masked values out of the result.
    """

    MODES = (*_PAIRWISE, "Concatenate")

    def __init__(self, mode: str, axis: int = -1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mode = mode
        self.axis = axis
        self.supports_masking = True

    def call(self, inputs: list[Any]) -> Any:
        if self.mode == "Concatenate":
            return ops.concatenate(inputs, self.axis)
        rank = max(len(x.shape) for x in inputs)
        aligned = []
        for x in inputs:
            while len(x.shape) < rank:
                x = ops.expand_dims(x, 1)
            aligned.append(x)
        merged = reduce(_PAIRWISE[self.mode], aligned)
        return merged / len(inputs) if self.mode == "Average" else merged

    def compute_mask(self, inputs: list[Any], mask: list[Any] | None = None) -> Any:
        if mask is None or all(m is None for m in mask):
            return None
        rank = len(inputs[0].shape)
        if self.mode == "Concatenate" and self.axis % rank != rank - 1:
            masks = [
                ops.ones_like(x[..., 0], "bool") if m is None else m
                for x, m in zip(inputs, mask, strict=True)
            ]
            return ops.concatenate(masks, self.axis % rank)
        return reduce(ops.logical_and, [m for m in mask if m is not None])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode, "axis": self.axis}


@register
class RepeatingBidirectional(keras.layers.Bidirectional):
    """Repeats the last output at a masked step, as standalone Keras did. Keras 3 gives zeros."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.forward_layer.zero_output_for_mask = False
        self.backward_layer.zero_output_for_mask = False

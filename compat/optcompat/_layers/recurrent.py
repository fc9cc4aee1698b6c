"""Recurrent layers on masked steps. Some releases of Keras 3 drop the mask after such a layer.

The classes have the names of the stock ones, since Keras files a layer's weights under its class.
"""

from typing import Any

import keras
from keras import ops

from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._layers import penalties, recurrent_dropout  # noqa: F401  They hold changes.
from optcompat._layers.changes import one_layer_class
from optcompat._layers.masking import call_with_first_mask
from optcompat._registry import register
from optcompat._rule import Tensor

Looped = tuple[Tensor, Tensor, list[Tensor]]
"""What `inner_loop` gives: the last output, all outputs, and the states."""


def loop_padded_with_state(
    stock: Stock,
    layer: keras.layers.RNN,
    sequences: Tensor,
    initial_state: list[Tensor],
    mask: Tensor | None,
    training: bool = False,
) -> Looped:
    result = stock(layer, sequences, initial_state, mask, training)
    return padded_with_state(layer, result, initial_state, mask)


def loop_padded_with_zeros(
    stock: Stock,
    layer: keras.layers.RNN,
    sequences: Tensor,
    initial_state: list[Tensor],
    mask: Tensor | None,
    training: bool = False,
) -> Looped:
    """The loops of JAX and torch give the initial state at the masked steps that lead a row."""
    result = stock(layer, sequences, initial_state, mask, training)
    if mask is None or keras.tree.is_nested(result[0]):
        return result
    return padded_with_state(layer, result, [ops.zeros_like(result[0])], mask)


def padded_with_state(
    layer: keras.layers.RNN, result: Looped, initial_state: list[Tensor], mask: Tensor | None
) -> Looped:
    """With the initial state as the output of the masked steps that lead a row."""
    if mask is None:
        return result
    last, outputs, states = result
    mask, first = keras.tree.flatten(mask)[0], keras.tree.flatten(initial_state)[0]
    begun = ops.cumsum(ops.cast(ops.flip(mask, 1) if layer.go_backwards else mask, "int32"), 1)
    while len(begun.shape) <= len(first.shape):
        begun = ops.expand_dims(begun, -1)
    if layer.return_sequences:
        outputs = ops.where(begun > 0, outputs, ops.expand_dims(first, 1))
    return ops.where(begun[:, -1] > 0, last, first), outputs, states


def repeat_at_masked_steps(layer: keras.layers.Bidirectional) -> None:
    """Have both directions give their last output at a masked step, in place of zeros."""
    for direction in (layer.forward_layer, layer.backward_layer):
        direction.zero_output_for_mask = False


class _Masked(keras.Layer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return call_with_first_mask(keras.Layer.__call__, self, *args, **kwargs)


class _Recurrent(_Masked):
    """Treats masked steps as its era did, unless `pads_with_state` says otherwise."""

    era: Era

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pads = kwargs.pop("pads_with_state", self.era.has(Trait.MASKED_STEPS_GIVE_STATE))
        super().__init__(*args, **kwargs)
        self.pads_with_state = pads

    def inner_loop(self, *args: Any, **kwargs: Any) -> Any:
        stock = super().inner_loop
        if not self.pads_with_state:
            return stock(*args, **kwargs)
        return loop_padded_with_state(lambda _, *given: stock(*given), self, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pads_with_state": self.pads_with_state}


RNN, SimpleRNN, GRU, LSTM, ConvLSTM1D, ConvLSTM2D, ConvLSTM3D = (
    one_layer_class(name, _Recurrent)
    for name in ("RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
)


@register
class Bidirectional(_Masked, keras.layers.Bidirectional):
    """Treats masked steps as `era` did. Its config holds `repeat` in place of the era."""

    def __init__(self, *args: Any, era: str = DEFAULT_ERA, **kwargs: Any) -> None:
        repeat = kwargs.pop("repeat", era_named(era).has(Trait.BIDIRECTIONAL_REPEATS_OUTPUT))
        super().__init__(*args, **kwargs)
        self.repeat = repeat
        self.forward_layer.supports_masking = self.backward_layer.supports_masking = True
        if repeat:
            repeat_at_masked_steps(self)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "repeat": self.repeat}

"""Layers that treat masked steps as Keras 2 did."""

from functools import reduce
from typing import Any

import keras
from keras import ops

from optcompat._registry import register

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
class MaskOf(keras.layers.Layer):
    """The mask of its input, to be given to a layer that is called with more than one tensor.

    Keras 3 hands no mask to such a layer, as to an LSTM with `initial_state`. Keras 2 handed it
    that of the first argument.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return ops.ones_like(inputs[..., 0], "bool") if mask is None else ops.copy(mask)

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> Any:
        return keras.KerasTensor((inputs.shape[:-1] if mask is None else mask.shape), "bool")

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None


class _PassesMask:
    """Some releases of Keras 3 drop the mask after a recurrent layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = True


def padded(layer: Any, result: Any, initial_state: Any, mask: Any) -> Any:
    """The result of `inner_loop`, with the initial state as the output of leading masked steps."""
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


class _Recurrent(_PassesMask):
    """With `pads_with_state`, masked steps before a row's first give its initial state.

    Keras did so up to 2.2.4. Later releases give zeros.
    """

    def __init__(self, *args: Any, pads_with_state: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pads_with_state = pads_with_state

    def inner_loop(self: Any, sequences: Any, initial_state: Any, mask: Any, **kwargs: Any) -> Any:
        result = super().inner_loop(sequences, initial_state, mask, **kwargs)  # type: ignore[misc]
        return padded(self, result, initial_state, mask) if self.pads_with_state else result

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pads_with_state": self.pads_with_state}  # type: ignore[misc]


# The names are those of the stock classes, since Keras files a layer's weights under its class.
for _name in ("RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"):
    register(type(_name, (_Recurrent, getattr(keras.layers, _name)), {"__module__": __name__}))


@register
class Bidirectional(_PassesMask, keras.layers.Bidirectional):
    """With `repeat`, a masked step gives the last output and not zeros, as in standalone Keras."""

    def __init__(self, *args: Any, repeat: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.repeat = repeat
        for layer in (self.forward_layer, self.backward_layer):
            layer.supports_masking = True
            if repeat:
                layer.zero_output_for_mask = False

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "repeat": self.repeat}


@register
class TimeDistributed(_PassesMask, keras.layers.TimeDistributed):
    """Also passes on a mask that the inner layer makes, or of which it uses up an axis.

    With `all_steps`, the inner layer is called once, on the steps of all rows as one batch, as in
    Keras 2. That matters to batch statistics, and to an activity penalty, which Keras 3 skips.
    """

    def __init__(self, *args: Any, all_steps: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.all_steps = all_steps

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if not self.all_steps:
            return super().call(inputs, training=training, mask=mask)
        rows, steps = ops.shape(inputs)[:2]
        options = {"training": training} if self.layer._call_has_training_arg else {}
        if mask is not None and len(mask.shape) > 2 and self.layer._call_has_mask_arg:
            options["mask"] = ops.reshape(mask, (-1, *ops.shape(mask)[2:]))
        outputs = self.layer(ops.reshape(inputs, (-1, *ops.shape(inputs)[2:])), **options)
        return ops.reshape(outputs, (rows, steps, *ops.shape(outputs)[1:]))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "all_steps": self.all_steps}

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        if isinstance(self.layer, keras.layers.Embedding | keras.layers.Masking):
            return self.layer.compute_mask(inputs)
        rank = len(self.compute_output_shape(tuple(inputs.shape)))
        while mask is not None and len(mask.shape) >= max(rank, 3):
            mask = ops.any(mask, axis=-1)
        return mask


class _UnmaskedShare(keras.layers.Layer):
    def __init__(self) -> None:
        super().__init__(name="unmasked_share", autocast=False)
        self.supports_masking = True
        self.built = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return ops.mean(ops.cast(True if mask is None else mask, "float32"))

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None


@register
class MeanOverAllSteps(keras.losses.Loss):
    """A loss in whose mean the masked steps count as zeros. Keras 3 leaves them out."""

    def __init__(self, loss: Any) -> None:
        self.loss = keras.losses.get(loss)
        super().__init__(name=getattr(self.loss, "name", None) or self.loss.__name__)
        self._share = _UnmaskedShare()

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return getattr(self.loss, "call", self.loss)(y_true, y_pred)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return self._share(y_pred) * super().__call__(y_true, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return {"loss": keras.losses.serialize(self.loss)}

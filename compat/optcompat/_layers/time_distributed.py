"""`TimeDistributed` calls its layer once, on the steps of all rows as one batch.

Keras 3 calls it step by step. That matters to batch statistics, and to an activity penalty, which
Keras 3 skips.
"""

from typing import Any

import keras
from keras import ops

from optcompat._registry import register
from optcompat._rule import Tensor


def call_on_all_steps(
    wrapper: keras.layers.TimeDistributed,
    inputs: Tensor,
    training: bool | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    rows, steps = ops.shape(inputs)[:2]
    options: dict[str, Any] = {"training": training} if wrapper.layer._call_has_training_arg else {}
    normalizes = isinstance(wrapper.layer, keras.layers.BatchNormalization)
    masks_rows = normalizes and not getattr(wrapper, "has_stored_config", False)
    if (
        mask is not None
        and (len(mask.shape) > 2 or masks_rows)
        and wrapper.layer._call_has_mask_arg
    ):
        options["mask"] = ops.reshape(mask, (-1, *ops.shape(mask)[2:]))
    outputs = wrapper.layer(ops.reshape(inputs, (-1, *ops.shape(inputs)[2:])), **options)
    return ops.reshape(outputs, (rows, steps, *ops.shape(outputs)[1:]))


def mask_through_time(
    wrapper: keras.layers.TimeDistributed, inputs: Tensor, mask: Tensor | None = None
) -> Tensor | None:
    """The mask that the inner layer makes, or the given one less the axes that it uses up."""
    if isinstance(wrapper.layer, keras.layers.Embedding | keras.layers.Masking):
        return wrapper.layer.compute_mask(inputs)
    rank = len(wrapper.compute_output_shape(tuple(inputs.shape)))
    while mask is not None and len(mask.shape) >= max(rank, 3):
        mask = ops.any(mask, axis=-1)
    return mask


@register
class TimeDistributed(keras.layers.TimeDistributed):
    """Calls its layer once, and passes masks on, as in Keras 2."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Only stored configs have this key. With it, BatchNormalization gets no mask.
        is_stored = kwargs.pop("all_steps", None) is not None
        super().__init__(*args, **kwargs)
        self.has_stored_config = is_stored
        self.supports_masking = True

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **({"all_steps": True} if self.has_stored_config else {})}

    call = call_on_all_steps
    compute_mask = mask_through_time

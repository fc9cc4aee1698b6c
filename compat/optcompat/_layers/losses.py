"""Losses as Keras 2 computed them, where Keras 3 gives another value or gradient."""

from typing import Any

import keras
from keras import ops

from optcompat._layers.masking import MeanOverAllSteps
from optcompat._registry import register


def without_logits(probabilities: Any) -> Any:
    """The same values, from which Keras 3's cross-entropies cannot recover the logits.

    They then clip the probabilities at epsilon, so a confidently wrong row has a loss of about 16
    and no gradient.
    """
    return ops.multiply(probabilities, 1)


@register
def legacy_hinge(y_true: Any, y_pred: Any) -> Any:
    """Up to Keras 2.2, a label of 0 stayed 0. Keras 3 turns it into -1."""
    return ops.mean(ops.relu(1 - y_true * y_pred), axis=-1)


@register
def legacy_squared_hinge(y_true: Any, y_pred: Any) -> Any:
    return ops.mean(ops.square(ops.relu(1 - y_true * y_pred)), axis=-1)


@register
def legacy_cosine_proximity(y_true: Any, y_pred: Any) -> Any:
    """Up to Keras 2.0.8, the mean over the last axis and not the sum."""
    return keras.losses.cosine_similarity(y_true, y_pred) / ops.shape(y_pred)[-1]


@register
class Keras2Loss(keras.losses.Loss):
    """Any loss, with the habits of Keras 2 that are switched on.

    Args:
        loss: A name, a function or a `Loss`.
        clipped: Cross-entropies see the probabilities, and never the logits behind them.
        epsilon_in_log: For a binary cross-entropy: `log(p + epsilon)` of the clipped probability,
            as tf.keras computed it where it had no logits.
        masked_steps_count: Masked steps count as zeros in the mean.
        skip_zero_weights: Samples with a weight of zero do not count in the mean.
    """

    def __init__(
        self,
        loss: Any,
        clipped: bool = False,
        epsilon_in_log: bool = False,
        masked_steps_count: bool = False,
        skip_zero_weights: bool = False,
    ) -> None:
        self.loss = keras.losses.get(loss)
        super().__init__(
            name=getattr(self.loss, "name", None) or getattr(self.loss, "__name__", "loss"),
            reduction=getattr(self.loss, "reduction", "sum_over_batch_size"),
        )
        self.clipped = clipped
        self.epsilon_in_log = epsilon_in_log
        self.masked_steps_count = masked_steps_count
        self.skip_zero_weights = skip_zero_weights
        self._over_all_steps = MeanOverAllSteps(self.call) if masked_steps_count else None

    def call(self, y_true: Any, y_pred: Any) -> Any:
        if self.epsilon_in_log:
            return self._binary_crossentropy(y_true, y_pred)
        if self.clipped:
            y_pred = without_logits(y_pred)
        return getattr(self.loss, "call", self.loss)(y_true, y_pred)

    def _binary_crossentropy(self, y_true: Any, y_pred: Any) -> Any:
        if len(y_true.shape) == len(y_pred.shape) - 1:
            y_true = ops.expand_dims(y_true, -1)
        smoothing, epsilon = getattr(self.loss, "label_smoothing", 0.0), keras.config.epsilon()
        y_true = y_true * (1 - smoothing) + smoothing / 2
        p = ops.clip(y_pred, epsilon, 1 - epsilon)
        terms = y_true * ops.log(p + epsilon) + (1 - y_true) * ops.log(1 - p + epsilon)
        return -ops.mean(terms, axis=getattr(self.loss, "axis", -1))

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if sample_weight is not None:
            sample_weight = ops.cast(sample_weight, self.dtype)
            # A weight for each row also fits a loss for each step, which Keras 3 fails on.
            while 0 < len(sample_weight.shape) < len(keras.tree.flatten(y_pred)[0].shape) - 1:
                sample_weight = ops.expand_dims(sample_weight, -1)
        if sample_weight is not None and self.skip_zero_weights:
            counted = ops.mean(ops.cast(ops.not_equal(sample_weight, 0), self.dtype))
            sample_weight = ops.divide_no_nan(sample_weight, counted)
        return (self._over_all_steps or super().__call__)(y_true, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        habits = "clipped", "epsilon_in_log", "masked_steps_count", "skip_zero_weights"
        return {"loss": keras.losses.serialize(self.loss), **{h: getattr(self, h) for h in habits}}

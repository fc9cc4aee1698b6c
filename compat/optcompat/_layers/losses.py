"""Losses as Keras 2 computed them, where Keras 3 gives another value or gradient."""

from typing import Any

import keras
from keras import ops
from keras.losses import cosine_similarity

from optcompat._keras import reduce_weighted_values
from optcompat._model import values
from optcompat._registry import register
from optcompat._rule import Tensor

FITTING_ACTIVATION = {
    "binary_crossentropy": "sigmoid",
    "categorical_crossentropy": "softmax",
    "sparse_categorical_crossentropy": "softmax",
}
"""For each cross-entropy, the activation whose logits it is meant to take."""


def without_logits(probabilities: Tensor) -> Tensor:
    """The same values, from which Keras 3's cross-entropies cannot recover the logits.

    They then clip the probabilities at epsilon, so a confidently wrong row has a loss of about 16
    and no gradient.
    """
    return ops.multiply(probabilities, 1)


def binary_terms_with_epsilon(y_true: Tensor, probabilities: Tensor) -> Tensor:
    """Without logits, Keras 2.3 and tf.keras clipped, and added epsilon inside the logarithms."""
    p, epsilon = values.as_floats(probabilities), keras.config.epsilon()
    y_true, p = ops.cast(y_true, p.dtype), ops.clip(p, epsilon, 1 - epsilon)
    return -(y_true * ops.log(p + epsilon) + (1 - y_true) * ops.log(1 - p + epsilon))


@register
def legacy_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Up to Keras 2.2, a label of 0 stayed 0. Keras 3 turns it into -1."""
    return ops.mean(ops.relu(1 - y_true * y_pred), axis=-1)


@register
def legacy_squared_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return ops.mean(ops.square(ops.relu(1 - y_true * y_pred)), axis=-1)


@register
def legacy_cosine_proximity(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Up to Keras 2.0.8, the mean over the last axis and not the sum."""
    return cosine_similarity(y_true, y_pred) / y_pred.shape[-1]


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

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if self.epsilon_in_log:
            return self._binary_crossentropy(y_true, y_pred)
        if self.clipped:
            y_pred = without_logits(y_pred)
        return getattr(self.loss, "call", self.loss)(y_true, y_pred)

    def _binary_crossentropy(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        if len(y_true.shape) == len(y_pred.shape) - 1:
            y_true = ops.expand_dims(y_true, -1)
        smoothing = getattr(self.loss, "label_smoothing", 0.0)
        terms = binary_terms_with_epsilon(y_true * (1 - smoothing) + smoothing / 2, y_pred)
        return ops.mean(terms, axis=getattr(self.loss, "axis", -1))

    def __call__(
        self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None
    ) -> Tensor:
        if not (self.skip_zero_weights or self.masked_steps_count):
            # A weight for each row also fits a loss for each step, which Keras 3 fails on.
            axes = values.rank(keras.tree.flatten(y_pred)[0]) - 1
            while sample_weight is not None and 0 < ops.ndim(sample_weight) < axes:
                sample_weight = ops.expand_dims(sample_weight, -1)
            return super().__call__(y_true, y_pred, sample_weight)
        terms = self.call(*(ops.cast(one, self.dtype) for one in (y_true, y_pred)))
        if self.skip_zero_weights:
            return values.keras22_mean(terms, y_pred, sample_weight) / values.replicas()
        weights = values.with_mask(sample_weight, y_pred)
        weights = None if weights is None else values.aligned(weights, terms)
        return reduce_weighted_values(terms, weights, None, self.reduction, self.dtype)

    def get_config(self) -> dict[str, Any]:
        habits = "clipped", "epsilon_in_log", "masked_steps_count", "skip_zero_weights"
        return {"loss": keras.losses.serialize(self.loss), **{h: getattr(self, h) for h in habits}}


@register
class MeanOverAllSteps(Keras2Loss):
    """The name under which stored files hold a `Keras2Loss` with `masked_steps_count`."""

    @staticmethod
    def from_config(config: dict[str, Any]) -> Keras2Loss:
        return Keras2Loss(config["loss"], masked_steps_count=True)

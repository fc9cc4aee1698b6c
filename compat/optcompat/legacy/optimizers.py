"""The helpers that stood beside Keras 2's optimizers, and that subclasses import."""

from typing import Any

from optcompat._backend import engine
from optcompat._core import gradients
from optcompat._lookup import LEGACY
from optcompat._loss_scale import LossScaleOptimizer

all_reduce_sum_gradients = gradients.sum_across_replicas
deduplicate_indexed_slices = engine.sum_repeated_rows
filter_empty_gradients = gradients.without_missing
var_key = engine.key


def early_loss_scale_optimizer(optimizer: Any, loss_scale: str | float) -> Any:
    """`mixed_precision.experimental.LossScaleOptimizer`, which TensorFlow had up to 2.3."""
    if loss_scale == "dynamic":
        return LossScaleOptimizer(optimizer)
    return LossScaleOptimizer(optimizer, dynamic=False, initial_scale=float(loss_scale))


def TFOptimizer(optimizer: Any, iterations: Any = None) -> Any:
    """A `tf.train` optimizer as a Keras one, which is what `compile()` makes of it too."""
    return LEGACY.get(optimizer)

"""BatchNormalization's statistics while training."""

import warnings
from typing import Any
from weakref import WeakKeyDictionary

import keras
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._debiased import Debiased
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._phase import state

_MOVED_IN_STEP: WeakKeyDictionary[Any, set[int]] = WeakKeyDictionary()
"""For each traced graph, the ids of the layers whose statistics it moves."""


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.layers.BatchNormalization, "call")
    def call(
        stock: Stock, layer: keras.Layer, inputs: Any, training: Any = None, mask: Any = None
    ) -> Any:
        mask = None if era.has(Trait.MASKED_STEPS_IN_BATCH_NORM) else mask
        by_batch = training and (layer.trainable or era.has(Trait.FROZEN_BATCH_NORM_USES_BATCH))
        if not by_batch or mask is not None or getattr(layer, "renorm", False):
            return stock(layer, inputs, training=training, mask=mask)
        x = ops.cast(inputs, keras.backend.result_type(inputs.dtype, "float32"))
        mean, variance = layer._moments(x, None)
        if vars(layer).get("_moves_statistics", layer.trainable) and state.layer_updates:
            if era.has(Trait.DEBIASED_MOVING_AVERAGES):
                _warn_if_called_twice(layer, mean)
            _move(layer.moving_mean, mean, layer.momentum, era)
            _move(layer.moving_variance, variance * _correction(layer, x, era), layer.momentum, era)
        beta, gamma = (
            None if v is None else ops.cast(v, x.dtype) for v in (layer.beta, layer.gamma)
        )
        outputs = ops.batch_normalization(x, mean, variance, layer.axis, beta, gamma, layer.epsilon)
        return ops.cast(outputs, layer.compute_dtype)


def _warn_if_called_twice(layer: keras.Layer, mean: Any) -> None:
    if (step := getattr(mean, "graph", None)) is None:
        return
    moved = _MOVED_IN_STEP.setdefault(step, set())
    if id(layer) in moved:
        warnings.warn(
            "A BatchNormalization is called twice in one training step. Keras 2.2 kept the moving "
            "statistics of whichever call finished last; here they average both. Training is the "
            "same, and `predict` and `evaluate` will differ.",
            stacklevel=1,
        )
    moved.add(id(layer))


def _correction(layer: keras.Layer, x: Any, era: Era) -> Any:
    """From the batch's variance to the estimate that goes into the moving one."""
    rank = len(x.shape)
    axis = layer.axis % rank
    count = ops.cast(ops.size(x) // x.shape[axis], x.dtype)
    # TensorFlow's fused kernel made Bessel's correction.
    if era.has(Trait.SAMPLE_VARIANCE_IN_BATCH_NORM):
        fused = rank == 4 and axis == 3
    else:
        fused = rank in (4, 5) and axis in (1, rank - 1) and not layer.synchronized
        fused = fused and layer.compute_dtype != "float64"
    factor = count / ops.maximum(count - 1, 1) if fused else 1.0
    return (
        factor * count / (count - (1 + layer.epsilon))
        if era.has(Trait.SAMPLE_VARIANCE_IN_BATCH_NORM)
        else factor
    )


def _move(average: Any, value: Any, momentum: float, era: Era) -> None:
    # JAX's steps carry only a layer's listed variables along, which `Debiased` is not among.
    if era.has(Trait.DEBIASED_MOVING_AVERAGES) and keras.backend.backend() != "jax":
        average.assign(Debiased.of(average).add(value, momentum))
    else:
        average.assign(ops.cast(average, value.dtype) * momentum + value * (1 - momentum))

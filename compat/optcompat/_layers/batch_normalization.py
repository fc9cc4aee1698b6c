"""BatchNormalization's statistics in training. Outside training, every release computes alike."""

import warnings
from dataclasses import asdict, dataclass, fields
from typing import Any, Self
from weakref import WeakKeyDictionary

import keras
from keras import ops

from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcatalog.traits import Trait
from optcompat._debiased import Debiased
from optcompat._hooks.hook import Stock
from optcompat._phase import state
from optcompat._registry import register
from optcompat._rule import Tensor

_MOVED_IN_STEP: WeakKeyDictionary[object, set[int]] = WeakKeyDictionary()
"""For each traced graph, the ids of the layers whose statistics it moves."""


@dataclass(frozen=True)
class Statistics:
    """How a release took and kept them. The defaults hold for a stored config without that key."""

    masked_steps_count: bool = True
    frozen_uses_batch: bool = False
    unbiased_for_images: bool = False
    """TensorFlow's fused kernel scaled the variance that it kept by n / (n - 1)."""
    sample_variance: bool = False
    debiased: bool = False

    @classmethod
    def of(cls, era: Era) -> Self:
        return cls(
            masked_steps_count=era.has(Trait.MASKED_STEPS_IN_BATCH_NORM),
            frozen_uses_batch=era.has(Trait.FROZEN_BATCH_NORM_USES_BATCH),
            unbiased_for_images=True,
            sample_variance=era.has(Trait.SAMPLE_VARIANCE_IN_BATCH_NORM),
            debiased=era.has(Trait.DEBIASED_MOVING_AVERAGES),
        )

    def normalize(
        self,
        stock: Stock,
        layer: keras.Layer,
        inputs: Tensor,
        training: bool | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """The layer's `call`, around Keras 3's."""
        mask = None if self.masked_steps_count else mask
        by_batch = training and (layer.trainable or self.frozen_uses_batch)
        if not by_batch or mask is not None or getattr(layer, "renorm", False):
            return stock(layer, inputs, training=training, mask=mask)
        x = ops.cast(inputs, keras.backend.result_type(inputs.dtype, "float32"))
        mean, variance = layer._moments(x, None)
        if vars(layer).get("_moves_statistics", layer.trainable) and state.layer_updates:
            if self.debiased:
                _warn_if_called_twice(layer, mean)
            self._move(layer.moving_mean, mean, layer.momentum)
            self._move(layer.moving_variance, variance * self._scale(layer, x), layer.momentum)
        beta, gamma = (
            None if v is None else ops.cast(v, x.dtype) for v in (layer.beta, layer.gamma)
        )
        outputs = ops.batch_normalization(x, mean, variance, layer.axis, beta, gamma, layer.epsilon)
        return ops.cast(outputs, layer.compute_dtype)

    def is_fused(self, layer: keras.Layer, rank: int) -> bool:
        """Whether TensorFlow's fused kernel served the layer, on inputs of this rank."""
        axis = layer.axis % rank
        if self.sample_variance:
            return bool(rank == 4 and axis == 3)
        is_plain = not layer.synchronized and layer.compute_dtype != "float64"
        return is_plain and rank in (4, 5) and axis in (1, rank - 1)

    def variables(self, layer: keras.Layer) -> list[keras.Variable]:
        """The layer's `variables`. A step on JAX keeps only the changes to listed ones."""
        listed: list[keras.Variable] = keras.Layer.variables.fget(layer)
        if self.debiased and layer.built and keras.backend.backend() == "jax":
            for average in (layer.moving_mean, layer.moving_variance):
                listed += Debiased.of(average).variables
        return listed

    def _scale(self, layer: keras.Layer, x: Tensor) -> Tensor:
        """From the batch's variance to the estimate that goes into the moving one."""
        count, scale = ops.cast(ops.size(x) // x.shape[layer.axis], x.dtype), 1.0
        if self.unbiased_for_images and self.is_fused(layer, len(x.shape)):
            scale = count / ops.maximum(count - 1, 1)
        return scale * count / (count - (1 + layer.epsilon)) if self.sample_variance else scale

    def _move(self, average: keras.Variable, value: Tensor, momentum: float) -> None:
        if self.debiased:
            average.assign(Debiased.of(average).add(value, momentum))
        else:
            average.assign(ops.cast(average, value.dtype) * momentum + value * (1 - momentum))


def _warn_if_called_twice(layer: keras.Layer, mean: Tensor) -> None:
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


@register
class BatchNormalization(keras.layers.BatchNormalization):
    """Trains as in `era`. Its config holds the fields of `Statistics` in place of the era."""

    def __init__(self, *args: Any, era: str = DEFAULT_ERA, **kwargs: Any) -> None:
        stored = {f.name: kwargs.pop(f.name) for f in fields(Statistics) if f.name in kwargs}
        super().__init__(*args, **kwargs)
        self.statistics = Statistics(**stored) if stored else Statistics.of(era_named(era))

    def call(
        self, inputs: Tensor, training: bool | None = None, mask: Tensor | None = None
    ) -> Tensor:
        stock = keras.layers.BatchNormalization.call
        return self.statistics.normalize(stock, self, inputs, training, mask)

    @property
    def variables(self) -> list[keras.Variable]:
        return self.statistics.variables(self)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **asdict(self.statistics)}

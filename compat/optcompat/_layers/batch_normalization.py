"""BatchNormalization's statistics in training. Outside training, every release computes alike."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import keras
from keras import ops

from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcatalog.traits import Trait
from optcompat._debiased import Debiased
from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._keras.scopes import call_context
from optcompat._phase import state
from optcompat._registry import register
from optcompat._rule import Tensor

_ON_JAX = keras.backend.backend() == "jax"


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
            site, kept = _call_site(layer) if self.debiased else None, self._scale(layer, x)
            self._move(layer.moving_mean, mean, layer.momentum, site)
            self._move(layer.moving_variance, variance * kept, layer.momentum, site)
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
        if self.debiased and layer.built and _ON_JAX:
            for average in (layer.moving_mean, layer.moving_variance):
                listed += Debiased.of(average).variables
        return listed

    def _scale(self, layer: keras.Layer, x: Tensor) -> Tensor:
        """From the batch's variance to the estimate that goes into the moving one."""
        count, scale = ops.cast(ops.size(x) // x.shape[layer.axis], x.dtype), 1.0
        if self.unbiased_for_images and self.is_fused(layer, len(x.shape)):
            scale = count / ops.maximum(count - 1, 1)
        return scale * count / (count - (1 + layer.epsilon)) if self.sample_variance else scale

    def _move(
        self, average: keras.Variable, value: Tensor, momentum: float, site: Hashable
    ) -> None:
        if self.debiased:
            average.assign(Debiased.of(average, site).add(value, momentum))
        else:
            average.assign(ops.cast(average, value.dtype) * momentum + value * (1 - momentum))


def _call_site(layer: keras.Layer) -> Hashable:
    """Tells apart the places where a layer is called: the outermost model, and the count in it."""
    if (context := call_context()) is None:
        return None
    counts = vars(context).setdefault("normalizations", Counter())
    counts[id(layer)] += 1
    if not _ON_JAX:
        return id(context.entry_layer), counts[id(layer)]
    if counts[id(layer)] > 1:  # A step on JAX cannot make variables for the second place.
        raise UnsupportedError(
            f"`{layer.name}` is called twice in one training step. Keras 2.2 kept hidden averages "
            "for each call, which needs KERAS_BACKEND=tensorflow or torch."
        )
    return None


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

"""Formulas that Keras 3 changed or dropped."""

from typing import Any

import keras
from keras import ops

from optcompat._registry import register


@register
def legacy_hard_sigmoid(x: Any) -> Any:
    """`clip(0.2 x + 0.5, 0, 1)`. The slope in Keras 3 is 1/6."""
    return ops.clip(x * 0.2 + 0.5, 0.0, 1.0)


@register
class CornerUpSampling2D(keras.layers.UpSampling2D):
    """Bilinear upsampling as in TensorFlow 1: output pixel `i` is read at `i / size`.

    Keras 3 reads it at `(i + 0.5) / size - 0.5`.
    """

    def call(self, inputs: Any) -> Any:
        first = 1 if self.data_format == "channels_last" else 2
        for axis, size in enumerate(self.size, first):
            rows = ops.moveaxis(inputs, axis, 0)
            following = ops.concatenate([rows[1:], rows[-1:]])
            between = ops.stack([rows + (following - rows) * (i / size) for i in range(size)], 1)
            length, *others = ops.shape(rows)
            inputs = ops.moveaxis(ops.reshape(between, (length * size, *others)), 0, axis)
        return inputs


@register
class ResizingRandomCrop(keras.layers.RandomCrop):
    """Outside training it resizes the largest central crop. Keras 3 leaves the image as it is."""

    def call(self, inputs: Any, training: bool = True) -> Any:
        if training:
            return super().call(inputs, training=True)
        return ops.image.resize(inputs, (self.height, self.width), crop_to_aspect_ratio=True)


@register
class BatchNormalization(keras.layers.BatchNormalization):
    """Takes its statistics from all steps, masked or not, as up to tf.keras 2.11.

    With `frozen_uses_batch`, it normalizes by the batch's statistics in training even while it is
    frozen, as in standalone Keras. The moving statistics then stay as they are.
    """

    def __init__(self, *args: Any, frozen_uses_batch: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.frozen_uses_batch = frozen_uses_batch

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        if self.trainable or not (training and self.frozen_uses_batch):
            return super().call(inputs, training=training)
        mean, variance = self._moments(inputs, None)
        return ops.batch_normalization(
            inputs, mean, variance, self.axis, self.beta, self.gamma, self.epsilon
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "frozen_uses_batch": self.frozen_uses_batch}


@register
class BatchScaled(keras.regularizers.Regularizer):
    """An activity penalty times the batch size to the given power.

    Releases of Keras disagree on whether the penalty is summed or averaged over the batch.
    """

    def __init__(self, regularizer: Any, power: int) -> None:
        self.regularizer = keras.regularizers.get(regularizer)
        self.power = power

    def __call__(self, x: Any) -> Any:
        penalty = self.regularizer(x)
        return penalty * ops.cast(ops.shape(x)[0], penalty.dtype) ** self.power

    def get_config(self) -> dict[str, Any]:
        return {"regularizer": keras.regularizers.serialize(self.regularizer), "power": self.power}


@register
class WithLosses(keras.layers.Layer):
    """Passes on its first input and adds the others to the loss, as `Model.add_loss` once did."""

    def call(self, inputs: list[Any]) -> Any:
        for loss in inputs[1:]:
            self.add_loss(ops.mean(loss))
        return inputs[0]

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        return keras.KerasTensor(inputs[0].shape, inputs[0].dtype)

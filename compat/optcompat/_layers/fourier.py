"""RandomFourierFeatures, which Keras 3 dropped."""

import math
from typing import Any

import keras
from keras import ops

from optcompat._registry import register


def _cauchy(shape: tuple[int, ...], dtype: Any = None) -> Any:
    return ops.tan(keras.random.uniform(shape, -math.pi / 2, math.pi / 2, dtype))


@register
class RandomFourierFeatures(keras.layers.Layer):
    """`cos(x @ W / scale + b)`, with fixed random `W` and `b`. Only the scale can be trained.

    Products of these features approximate a Gaussian or Laplacian kernel (Rahimi and Recht, 2007).
    """

    def __init__(
        self,
        output_dim: int,
        kernel_initializer: Any = "gaussian",
        scale: float | None = None,
        trainable: bool = False,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable=trainable, name=name, **kwargs)
        if isinstance(kernel_initializer, str):
            kernel_initializer = kernel_initializer.lower()
            if kernel_initializer not in ("gaussian", "laplacian"):
                raise ValueError(f"`{kernel_initializer}` is no kernel. Use gaussian or laplacian.")
        else:
            kernel_initializer = keras.initializers.get(kernel_initializer)
        self.output_dim, self.kernel_initializer, self.scale = output_dim, kernel_initializer, scale

    def build(self, input_shape: tuple[int, ...]) -> None:
        width, kernel = input_shape[-1], self.kernel_initializer
        scale = self.scale or (math.sqrt(width / 2) if kernel == "gaussian" else 1.0)
        if isinstance(kernel, str):
            kernel = keras.initializers.RandomNormal(stddev=1) if kernel == "gaussian" else _cauchy
        self.kernel_scale = self.add_weight(
            name="kernel_scale",
            shape=(1,),
            initializer=keras.initializers.Constant(scale),
            constraint=keras.constraints.NonNeg(),
        )
        self.unscaled_kernel = self.add_weight(
            name="unscaled_kernel",
            shape=(width, self.output_dim),
            initializer=kernel,
            trainable=False,
        )
        phases = keras.initializers.RandomUniform(0, 2 * math.pi)
        self.bias = self.add_weight(
            name="bias", shape=(self.output_dim,), initializer=phases, trainable=False
        )

    def call(self, inputs: Any) -> Any:
        return ops.cos(ops.matmul(inputs, self.unscaled_kernel / self.kernel_scale) + self.bias)

    def get_config(self) -> dict[str, Any]:
        kernel = keras.saving.serialize_keras_object(self.kernel_initializer)
        own = {"output_dim": self.output_dim, "kernel_initializer": kernel, "scale": self.scale}
        return super().get_config() | own

"""Two layers of Keras 1, which standalone Keras kept to its end."""

from typing import Any

import keras
from keras import ops

from optcompat._registry import register
from optcompat._rule import Tensor


class _Keras1Layer(keras.Layer):
    def __init__(self, init: Any = "glorot_uniform", bias: bool = True, **kwargs: Any) -> None:
        given = {
            f"{weight}_{role}": kwargs.pop(f"{weight}_{role}", None)
            for weight in "Wb"
            for role in ("regularizer", "constraint")
        }
        super().__init__(**kwargs)
        self.options = {"init": init, "bias": bias, **given}

    def _weight(self, name: str, shape: tuple[int, ...], initializer: Any = None) -> keras.Variable:
        """The carry gate's weights have neither a regularizer nor a constraint."""
        roles = {role: self.options.get(f"{name}_{role}") for role in ("regularizer", "constraint")}
        initializer = initializer or self.options["init"]
        return self.add_weight(name=name, shape=shape, initializer=initializer, **roles)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **keras.saving.serialize_keras_object(dict(self.options))}


@register
class MaxoutDense(_Keras1Layer):
    """The greatest of `nb_feature` dense layers' outputs, element by element."""

    def __init__(self, output_dim: int, nb_feature: int = 4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options |= {"output_dim": output_dim, "nb_feature": nb_feature}

    def build(self, input_shape: tuple[int, ...]) -> None:
        features, units = self.options["nb_feature"], self.options["output_dim"]
        self.W = self._weight("W", (features, input_shape[1], units))
        self.b = self._weight("b", (features, units), "zeros") if self.options["bias"] else 0.0

    def call(self, x: Tensor) -> Tensor:
        return ops.max(ops.einsum("bi,fio->bfo", x, self.W) + self.b, axis=1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.options["output_dim"]


@register
class Highway(_Keras1Layer):
    """A dense layer's output and its input, mixed by a learnt gate."""

    def __init__(self, init: Any = "glorot_uniform", activation: Any = None, **kwargs: Any) -> None:
        kwargs.pop("transform_bias", None)  # It had no effect.
        super().__init__(init, **kwargs)
        self.options["activation"] = activation
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: tuple[int, ...]) -> None:
        size, has_bias = input_shape[1], self.options["bias"]
        self.W, self.W_carry = (self._weight(name, (size, size)) for name in ("W", "W_carry"))
        self.b = self._weight("b", (size,), "zeros") if has_bias else 0.0
        self.b_carry = self._weight("b_carry", (size,), "ones") if has_bias else 0.0

    def call(self, x: Tensor) -> Tensor:
        share = ops.sigmoid(ops.matmul(x, self.W_carry) + self.b_carry)
        return self.activation(ops.matmul(x, self.W) + self.b) * share + x * (1 - share)

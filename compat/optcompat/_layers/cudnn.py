"""CuDNNLSTM and CuDNNGRU on any device.

The weights stay in cuDNN's layout: each gate's matrix transposed, and two biases for each gate.
Folding the biases into one would keep the predictions but halve the speed at which they learn.
"""

from typing import Any

import keras
from keras import ops

from optcompat._registry import register

_WEIGHTS = {"kernel": "kernel", "recurrent_kernel": "recurrent", "bias": "bias"}
_ROLES = {
    "initializer": keras.initializers,
    "regularizer": keras.regularizers,
    "constraint": keras.constraints,
}


def _project(x: Any, matrix: Any, bias: Any, gates: int) -> list[Any]:
    """One projection of `x` for each gate."""
    rows, units = matrix.shape[0], matrix.shape[1] // gates
    by_gate = ops.transpose(ops.reshape(matrix, (rows, gates, units)), (1, 0, 2))
    transposed = ops.reshape(by_gate, (gates * units, rows))
    return ops.split(ops.matmul(x, ops.transpose(transposed)) + bias, gates, axis=-1)


@register
class CuDNNCell(keras.layers.Layer):
    """One step of an LSTM (`gates=4`) or a GRU (`gates=3`)."""

    def __init__(self, units: int, gates: int, **kwargs: Any) -> None:
        options = {
            f"{prefix}_{role}": module.get(kwargs.pop(f"{prefix}_{role}", None))
            for prefix in _WEIGHTS.values()
            for role, module in _ROLES.items()
        }
        super().__init__(**kwargs)
        self.options = options
        self.units = self.output_size = units
        self.gates = gates
        self.state_size = [units, units] if gates == 4 else units

    def build(self, input_shape: tuple[int, ...]) -> None:
        width = self.gates * self.units
        shapes = (input_shape[-1], width), (self.units, width), (2 * width,)
        for (name, prefix), shape in zip(_WEIGHTS.items(), shapes, strict=True):
            options = {role: self.options[f"{prefix}_{role}"] for role in _ROLES}
            setattr(self, name, self.add_weight(name=name, shape=shape, **options))

    def call(self, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        input_bias, state_bias = ops.split(self.bias, 2)
        new = _project(inputs, self.kernel, input_bias, self.gates)
        old = _project(states[0], self.recurrent_kernel, state_bias, self.gates)
        first, second = ops.sigmoid(new[0] + old[0]), ops.sigmoid(new[1] + old[1])
        if self.gates == 3:
            output = first * states[0] + (1 - first) * ops.tanh(new[2] + second * old[2])
            return output, [output]
        carry = second * states[1] + first * ops.tanh(new[2] + old[2])
        output = ops.sigmoid(new[3] + old[3]) * ops.tanh(carry)
        return output, [output, carry]

    def get_config(self) -> dict[str, Any]:
        options = keras.saving.serialize_keras_object(dict(self.options))
        return {**super().get_config(), "units": self.units, "gates": self.gates, **options}

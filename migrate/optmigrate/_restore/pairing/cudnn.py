"""The weights of CuDNNLSTM and CuDNNGRU, which Keras 2's `load_weights` put into LSTM and GRU."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from optmigrate._restore.pairing.keras2_view import Variable
from optmigrate._saved.state import Tensor


def in_plain_layout(tensors: Sequence[Tensor], variables: Sequence[Variable]) -> Sequence[Tensor]:
    """`tensors` itself, unless its biases have cuDNN's shape and the variables' have not."""
    wanted = {tuple(variable.shape) for variable in variables}
    converted = list(tensors)
    for at in range(len(tensors) - 2):
        kernel, recurrent, bias = tensors[at : at + 3]
        if not recurrent.leaf.startswith("recurrent_kernel") or len(recurrent.shape) != 2:
            continue
        units, width = recurrent.shape
        shape = (width,) if width == 4 * units else (2, width)
        if bias.shape == (2 * width,) and shape in wanted and bias.shape not in wanted:
            converted[at : at + 3] = (
                replace(kernel, read=partial(_matrix, kernel, units)),
                replace(recurrent, read=partial(_matrix, recurrent, units)),
                replace(bias, shape=shape, read=partial(_bias, bias, shape)),
            )
    return tensors if converted == list(tensors) else converted


def _matrix(tensor: Tensor, units: int) -> np.ndarray:
    """cuDNN keeps each gate's block transposed."""
    gates = np.hsplit(tensor.read(), tensor.shape[1] // units)
    return np.hstack([gate.reshape(units, -1).T for gate in gates])


def _bias(tensor: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    """cuDNN has one for the input and one for the state. An LSTM needs only their sum."""
    both = tensor.read().reshape(2, -1)
    return both if both.shape == shape else np.asarray(both.sum(axis=0))

"""The layers, and the members of layers, that Keras 3 removed or changed.

A changed layer computes as in Keras 2 by itself, with no shim on. Those that differ between
releases take `era=`, as in `BatchNormalization(era="keras2.2")`.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from optcompat._layers.attention import AdditiveAttention as AdditiveAttention
from optcompat._layers.attention import Attention as Attention
from optcompat._layers.attention import MultiHeadAttention as MultiHeadAttention
from optcompat._layers.attention import Softmax as Softmax
from optcompat._layers.batch_normalization import BatchNormalization as BatchNormalization
from optcompat._layers.cudnn import CuDNNCell
from optcompat._layers.fourier import RandomFourierFeatures as RandomFourierFeatures
from optcompat._layers.images import RandomContrast as RandomContrast
from optcompat._layers.images import RandomCrop as RandomCrop
from optcompat._layers.images import RandomFlip as RandomFlip
from optcompat._layers.images import ResizingRandomCrop as ResizingRandomCrop
from optcompat._layers.keras1 import Highway as Highway
from optcompat._layers.keras1 import MaxoutDense as MaxoutDense
from optcompat._layers.local import LocallyConnected1D as LocallyConnected1D
from optcompat._layers.local import LocallyConnected2D as LocallyConnected2D
from optcompat._layers.losses import Keras2Loss as Keras2Loss
from optcompat._layers.masking import MaskedMerge as MaskedMerge
from optcompat._layers.numerics import CornerUpSampling2D as CornerUpSampling2D
from optcompat._layers.numerics import Dot as Dot
from optcompat._layers.numerics import Normalization as Normalization
from optcompat._layers.numerics import SeparableConv1D as SeparableConv1D
from optcompat._layers.numerics import UnitNormalization as UnitNormalization
from optcompat._layers.numerics import legacy_hard_sigmoid as legacy_hard_sigmoid
from optcompat._layers.penalties import ActivityPenalty as ActivityPenalty
from optcompat._layers.recurrent import GRU as GRU
from optcompat._layers.recurrent import LSTM as LSTM
from optcompat._layers.recurrent import RNN as RNN
from optcompat._layers.recurrent import Bidirectional as Bidirectional
from optcompat._layers.recurrent import ConvLSTM1D as ConvLSTM1D
from optcompat._layers.recurrent import ConvLSTM2D as ConvLSTM2D
from optcompat._layers.recurrent import ConvLSTM3D as ConvLSTM3D
from optcompat._layers.recurrent import SimpleRNN as SimpleRNN
from optcompat._layers.recurrent_dropout import GRUCell as GRUCell
from optcompat._layers.recurrent_dropout import LSTMCell as LSTMCell
from optcompat._layers.time_distributed import TimeDistributed as TimeDistributed


def SyncBatchNormalization(*args: Any, **kwargs: Any) -> Any:
    return keras.layers.BatchNormalization(*args, **kwargs, synchronized=True)


def CuDNNGRU(units: int, **kwargs: Any) -> Any:
    """With cuDNN's weights and maths, on any device."""
    return _cudnn("cu_dnngru", units, 3, kwargs)


def CuDNNLSTM(units: int, unit_forget_bias: bool = True, **kwargs: Any) -> Any:
    """With cuDNN's weights and maths, on any device."""
    if unit_forget_bias:
        bias = np.array(keras.initializers.get(kwargs.get("bias_initializer", "zeros"))((8, units)))
        bias[5] = 1  # The second of the forget gate's two biases.
        kwargs["bias_initializer"] = keras.initializers.Constant(bias.ravel().tolist())
    return _cudnn("cu_dnnlstm", units, 4, kwargs)


def _cudnn(name: str, units: int, gates: int, given: dict[str, Any]) -> Any:
    options = {
        "kernel_initializer": "glorot_uniform",
        "recurrent_initializer": "orthogonal",
        "bias_initializer": "zeros",
        "name": _name_for(name),
    } | given
    own = [key for key in options if key.startswith(("kernel_", "recurrent_", "bias_"))]
    cell = CuDNNCell(units, gates, **{key: options.pop(key) for key in own})
    return keras.layers.RNN(cell, **options)


def _name_for(prefix: str) -> str:
    return f"{prefix}_{keras.backend.get_uid(prefix)}"


def inbound_nodes(layer: Any) -> list[Any]:
    return list(layer._inbound_nodes)


def outbound_nodes(layer: Any) -> list[Any]:
    return list(layer._outbound_nodes)


def get_input_at(layer: Any, node_index: int) -> Any:
    return _calls(layer)[node_index][0]


def get_output_at(layer: Any, node_index: int) -> Any:
    return _calls(layer)[node_index][1]


def _calls(layer: Any) -> list[list[Any]]:
    """The inputs and outputs of each symbolic call. A model's own graph counted as its first."""
    calls = [
        (node.output_tensors if node.is_input else node.input_tensors, node.output_tensors)
        for node in layer._inbound_nodes
    ]
    if isinstance(layer, keras.Model) and getattr(layer, "inputs", None):
        calls.insert(0, (layer.inputs, layer.outputs))
    if not calls:
        raise AttributeError(f"The layer `{layer.name}` has not been called on a symbolic tensor.")
    return [[found[0] if len(found) == 1 else list(found) for found in call] for call in calls]


def _each(read: Callable[[Any], Any], tensors: Any) -> Any:
    return [read(x) for x in tensors] if isinstance(tensors, list) else read(tensors)


_shapes = functools.partial(_each, lambda x: tuple(x.shape))
_masks = functools.partial(_each, lambda x: getattr(x, "_keras_mask", None))


def get_input_shape_at(layer: Any, node_index: int) -> Any:
    return _shapes(get_input_at(layer, node_index))


def get_output_shape_at(layer: Any, node_index: int) -> Any:
    return _shapes(get_output_at(layer, node_index))


def get_input_mask_at(layer: Any, node_index: int) -> Any:
    return _masks(get_input_at(layer, node_index))


def get_output_mask_at(layer: Any, node_index: int) -> Any:
    return _masks(get_output_at(layer, node_index))


def first_input_shape(layer: Any) -> Any:
    """Standalone Keras's `input_shape`."""
    return get_input_shape_at(layer, 0)


def first_output_shape(layer: Any) -> Any:
    """Standalone Keras's `output_shape`."""
    return get_output_shape_at(layer, 0)


def input_shape(layer: Any) -> Any:
    """tf.keras gave an input layer's one shape in a list."""
    shape = get_input_shape_at(layer, 0)
    return [shape] if isinstance(layer, keras.layers.InputLayer) else shape


def output_shape(layer: Any) -> Any:
    is_input = isinstance(layer, keras.layers.InputLayer)
    return input_shape(layer) if is_input else get_output_shape_at(layer, 0)


def input_mask(layer: Any) -> Any:
    return get_input_mask_at(layer, 0)


def output_mask(layer: Any) -> Any:
    return get_output_mask_at(layer, 0)


def vocab_size(layer: Any) -> int:
    return int(layer.vocabulary_size())


def get_losses_for(layer: Any, inputs: Any) -> list[Any]:
    """For None the penalties on weights, and otherwise the losses of the layer's calls."""
    of_weights = layer._get_regularization_losses()
    return of_weights if inputs is None else layer.losses[: -len(of_weights) or None]


def _masks_for_cell(kind: str, cell: Any, inputs: Any, training: Any, count: int = 1) -> Any:
    """One mask for each gate, which Keras 3 keeps from step to step."""
    if not getattr(cell, kind):
        return None
    masks = getattr(cell, f"get_{kind}_mask")(inputs) if training else keras.ops.ones_like(inputs)
    masks = masks if isinstance(masks, list) else [masks] * count
    return masks if count > 1 else masks[0]


def get_dropout_mask_for_cell(cell: Any, inputs: Any, training: Any, count: int = 1) -> Any:
    return _masks_for_cell("dropout", cell, inputs, training, count)


def get_recurrent_dropout_mask_for_cell(
    cell: Any, inputs: Any, training: Any, count: int = 1
) -> Any:
    return _masks_for_cell("recurrent_dropout", cell, inputs, training, count)

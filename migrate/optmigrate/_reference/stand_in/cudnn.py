"""cuDNN's layout of recurrent weights, as tf-keras itself understands it."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn.gru import standard_gru
from tf_keras.src.layers.rnn.lstm import standard_lstm
from tf_keras.src.saving.legacy.hdf5_format import preprocess_weights_for_loading


def has_cudnn_layout(shapes: Sequence[tuple[int, ...]]) -> bool:
    """For a kernel, a recurrent kernel and a bias. cuDNN's bias is twice as long as the rest."""
    if [len(shape) for shape in shapes] != [2, 2, 1]:
        return False
    (_, outputs), (units, width), (biases,) = shapes
    return outputs == width and width in (3 * units, 4 * units) and biases == 2 * width


def in_plain_layout(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """What Keras 2's `load_weights` made of those three for an LSTM or a GRU."""
    units, width = arrays[1].shape
    if width == 4 * units:
        layer = tf_keras.layers.LSTM(units, name="plain")
    else:
        layer = tf_keras.layers.GRU(units, reset_after=True, name="plain")
    return list(preprocess_weights_for_loading(layer, list(arrays)))


def without_a_gpu(
    real: object, layer: tf_keras.layers.RNN, inputs: tf.Tensor, states: Sequence[tf.Tensor]
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """In the place of `_process_batch` of CuDNNLSTM and CuDNNGRU."""
    is_lstm = len(states) == 2

    def by_gate_transposed(matrix: tf.Variable) -> tf.Tensor:
        gates = tf.split(matrix, 4 if is_lstm else 3, axis=1)
        return tf.concat([tf.transpose(tf.reshape(one, (layer.units, -1))) for one in gates], 1)

    biases = tf.reshape(layer.bias, (2, -1))
    last, outputs, *final, _ = (standard_lstm if is_lstm else standard_gru)(
        inputs,
        *states,
        by_gate_transposed(layer.kernel),
        by_gate_transposed(layer.recurrent_kernel),
        tf.reduce_sum(biases, 0) if is_lstm else biases,
        mask=None,
        time_major=layer.time_major,
        go_backwards=False,  # The layer has reversed the inputs already.
        sequence_lengths=None,
        zero_output_for_mask=False,
        return_sequences=True,
    )
    return outputs if layer.return_sequences else last, final

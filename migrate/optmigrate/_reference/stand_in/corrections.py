"""What is changed in tf-keras so that it computes as an older release did.

tf-keras has the traits of tf.keras 2.15. Each correction here undoes the difference in one trait,
and is in force for the releases that differ in it. None shares code with the shims or with the
converter's layers and losses. `gaps.py` lists the differences that have no correction.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar
from unittest import mock

import tensorflow as tf
import tf_keras
from tf_keras.api._v2 import keras as tf_dot_keras
from tf_keras.src import backend, losses, optimizers
from tf_keras.src.engine import data_adapter
from tf_keras.src.engine.base_layer import Layer
from tf_keras.src.engine.compile_utils import LossesContainer
from tf_keras.src.initializers import initializers
from tf_keras.src.layers.normalization.batch_normalization import BatchNormalizationBase
from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM
from tf_keras.src.saving import saving_api, saving_lib
from tf_keras.src.saving.legacy import save as legacy_saving
from tf_keras.src.utils import losses_utils

from optcatalog.eras import Era
from optcatalog.traits import Trait

from ..portable.patching import wrapped
from . import cudnn
from .gaps import differences

Real = Callable[..., Any]
"""The function of tf-keras that a correction stands around."""
_Function = TypeVar("_Function", bound=Callable[..., Any])
_L = tf_keras.layers
_EarlyStopping = tf_keras.callbacks.EarlyStopping
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Correction:
    traits: frozenset[Trait]
    """It is for a release that differs from tf-keras in all of these. If empty, for every one."""
    in_force: Callable[[], AbstractContextManager[object]]


CORRECTIONS: list[Correction] = []


def _corrects(*traits: Trait, at: str, of: tuple[object, ...]) -> Callable[[_Function], _Function]:
    """Put the function around the member `at` of each owner. It gets the real one first."""

    def register(around: _Function) -> _Function:
        for owner in of:
            CORRECTIONS.append(Correction(frozenset(traits), partial(wrapped, owner, at, around)))
        return around

    return register


def _replaces(*traits: Trait, at: str, of: object, by: object) -> None:
    CORRECTIONS.append(Correction(frozenset(traits), partial(mock.patch.object, of, at, by)))


@contextmanager
def imitating(era: Era) -> Iterator[None]:
    """Within the block, tf-keras computes as the era's release did."""
    with _ONE_AT_A_TIME, ExitStack() as stack:
        for correction in CORRECTIONS:
            if correction.traits <= differences(era):
                stack.enter_context(correction.in_force())
        yield


def renamed_objects() -> dict[str, Real]:
    """Names that old releases saved and that tf-keras lacks."""

    def cosine(y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        return losses.cosine_similarity(y_true, y_pred)

    return {"cosine": cosine, "cosine_proximity": cosine, "softmax_v2": tf.nn.softmax}


# Optimizers. The releases that heeded `lr=` are those whose classes tf-keras calls legacy.

for _name, _class in vars(tf_dot_keras.optimizers.legacy).items():
    if isinstance(_class, type):
        _replaces(Trait.LR_IGNORED, at=_name, of=tf_dot_keras.optimizers, by=_class)


@_corrects(Trait.LR_IGNORED, at="deserialize", of=(optimizers, tf_dot_keras.optimizers))
def _legacy_class_for_a_name(real: Real, config: object, *args: Any, **kwargs: Any) -> object:
    """`compile("adam")` ends up here too."""
    return real(config, *args[:1], **{**kwargs, "use_legacy_optimizer": True})


# Layers


@_corrects(Trait.PENALTY_SUMMED, at="_handle_activity_regularization", of=(Layer,))
def _penalty_summed(real: Real, layer: Layer, inputs: object, outputs: object) -> None:
    if layer._activity_regularizer:
        for output in tf.nest.flatten(outputs):
            layer.add_loss(layer._activity_regularizer(output))


@_corrects(
    Trait.FROZEN_BATCH_NORM_USES_BATCH, at="_get_training_value", of=(BatchNormalizationBase,)
)
def _batch_statistics_while_frozen(real: Real, layer: Layer, training: object = None) -> bool:
    return bool(training)


@_corrects(Trait.MASKED_STEPS_IN_BATCH_NORM, at="_moments", of=(BatchNormalizationBase,))
def _moments_of_all_steps(real: Real, *args: Any, **kwargs: Any) -> object:
    return real(*args, **{**kwargs, "mask": None})


@_corrects(Trait.BIDIRECTIONAL_REPEATS_OUTPUT, at="build", of=(_L.Bidirectional,))
def _last_output_at_masked_steps(real: Real, layer: Layer, input_shape: object) -> None:
    layer.forward_layer.zero_output_for_mask = layer.backward_layer.zero_output_for_mask = False
    real(layer, input_shape)


@_corrects(Trait.MASKED_STEPS_GIVE_STATE, at="rnn", of=(backend,))
def _state_at_masked_steps(
    real: Real, step: Real, inputs: object, states: object, **kwargs: Any
) -> object:
    if kwargs.get("mask") is None or kwargs.get("unroll"):
        return real(step, inputs, states, **kwargs)
    # Before the first unmasked step, tf-keras gives zeros where the old release gave the initial
    # state. So subtract that state from each step's output, and add it back to all of them.
    first = tf.nest.flatten(states)[0]

    def shifted(*arguments: object) -> object:
        output, new_states = step(*arguments)
        return output - first, new_states

    last, outputs, final = real(shifted, inputs, states, **kwargs)
    return last + first, outputs + first[:, None], final


@_corrects(Trait.ATTENTION_IGNORES_MASKS, at="_compute_attention_mask", of=(_L.MultiHeadAttention,))
def _only_the_given_mask(real: Real, layer: Layer, *args: Any, **kwargs: Any) -> object:
    layer.supports_masking = False
    return kwargs.get("attention_mask")


@_corrects(Trait.SOFTMAX_IGNORES_MASK, at="call", of=(_L.Softmax,))
def _softmax_of_all_steps(real: Real, layer: Layer, inputs: object, mask: object = None) -> object:
    return real(layer, inputs)


@_corrects(Trait.BILINEAR_FROM_CORNER, at="call", of=(_L.UpSampling2D,))
def _bilinear_from_the_corner(real: Real, layer: Layer, inputs: tf.Tensor) -> tf.Tensor:
    if layer.interpolation != "bilinear":
        return real(layer, inputs)
    first = layer.data_format == "channels_first"
    x = tf.transpose(inputs, [0, 2, 3, 1]) if first else inputs
    x = tf.compat.v1.image.resize_bilinear(x, tf.shape(x)[1:3] * layer.size)
    x = tf.transpose(x, [0, 3, 1, 2]) if first else x
    return tf.ensure_shape(x, layer.compute_output_shape(inputs.shape))


@_corrects(Trait.INVERSE_ADDS_MEAN_FIRST, at="call", of=(_L.Normalization,))
def _mean_added_first(real: Real, layer: Layer, inputs: tf.Tensor) -> tf.Tensor:
    if not layer.invert:
        return real(layer, inputs)
    return real(layer, tf.cast(inputs, layer.compute_dtype) + layer.mean) - layer.mean


@_corrects(Trait.HARD_SIGMOID_GATES, at="__init__", of=(_L.LSTM, _L.GRU, _L.LSTMCell, _L.GRUCell))
def _hard_gates_by_default(real: Real, layer: Layer, *args: Any, **kwargs: Any) -> None:
    if len(args) < 3:  # After `units` and `activation`.
        kwargs.setdefault("recurrent_activation", "hard_sigmoid")
    real(layer, *args, **kwargs)


@_corrects(Trait.GRU_RESETS_BEFORE, at="__init__", of=(_L.GRU, _L.GRUCell))
def _reset_before_by_default(real: Real, layer: Layer, *args: Any, **kwargs: Any) -> None:
    real(layer, *args, **{"reset_after": False, **kwargs})


_corrects(at="_process_batch", of=(CuDNNLSTM, CuDNNGRU))(cudnn.without_a_gpu)


# Losses


@_corrects(Trait.CLIPPED_CROSSENTROPY, at="_get_logits", of=(backend,))
def _never_logits(real: Real, output: tf.Tensor, from_logits: bool, *_: str) -> object:
    return output, from_logits


@_corrects(Trait.CLIPPED_CROSSENTROPY, at="binary_crossentropy", of=(backend, tf_dot_keras.backend))
def _through_clipped_logits(
    real: Real, target: tf.Tensor, output: tf.Tensor, from_logits: bool = False
) -> tf.Tensor:
    if not from_logits:
        output = tf.clip_by_value(output, backend.epsilon(), 1 - backend.epsilon())
        output = tf.math.log(output / (1 - output))
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=output)


@_corrects(Trait.LOGITS_FROM_LAST_OP, at="_get_logits", of=(backend,))
def _logits_of_the_last_op(
    real: Real, output: tf.Tensor, from_logits: bool, op_type: str, _: str
) -> object:
    by_hand = op_type == "Softmax" and hasattr(output, "_keras_logits") and output.shape.rank > 2
    if from_logits or by_hand or not tf.is_symbolic_tensor(output) or output.op.type != op_type:
        return output, from_logits
    return output.op.inputs[0], True


@_corrects(Trait.LOGITS_ONLY_OF_ACTIVATIONS, at="call", of=(_L.Softmax,))
@_corrects(Trait.LOGITS_ONLY_OF_ACTIVATIONS, at="softmax", of=(tf_dot_keras.backend,))
@_corrects(Trait.LOGITS_ONLY_OF_ACTIVATIONS, at="sigmoid", of=(tf_dot_keras.backend,))
def _without_kept_logits(real: Real, *args: Any, **kwargs: Any) -> tf.Tensor:
    outputs = real(*args, **kwargs)
    outputs.__dict__.pop("_keras_logits", None)
    return outputs


@_corrects(Trait.SOFTMAX_LAYER_AS_ACTIVATION, at="call", of=(_L.Softmax,))
def _softmax_as_activation(
    real: Real, layer: Layer, inputs: tf.Tensor, mask: object = None
) -> tf.Tensor:
    return tf_keras.activations.softmax(inputs, layer.axis)


@_corrects(Trait.HINGE_LABELS_AS_GIVEN, at="_maybe_convert_labels", of=(losses,))
def _hinge_labels_as_given(real: Real, y_true: tf.Tensor) -> tf.Tensor:
    return y_true


@_corrects(Trait.COSINE_AS_MEAN, at="cosine_similarity", of=(losses,))
def _cosine_as_mean(real: Real, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
    return real(y_true, y_pred) / y_pred.shape[-1]


@_corrects(Trait.ZERO_WEIGHTS_LEFT_OUT, at="__call__", of=(LossesContainer,))
def _zero_weights_left_out(
    real: Real, loss: object, y_true: object, y_pred: object, weights: Any = None, **kwargs: Any
) -> tf.Tensor:
    if weights is not None:
        weights /= tf.reduce_mean(tf.cast(tf.not_equal(weights, 0), weights.dtype))
    return real(loss, y_true, y_pred, weights, **kwargs)


def _by_the_mask_of_the_values(
    values: tf.Tensor, weights: tf.Tensor | None, mask: object, reduction: str
) -> tf.Tensor | None:
    """The prediction's mask is left to `fit`, which gives the masked steps a weight of zero."""
    return losses_utils.apply_valid_mask(values, weights, losses_utils.get_mask(values), reduction)


_replaces(
    Trait.MASKED_STEPS_IN_LOSS,
    Trait.LOSS_READS_MASK,
    at="losses_utils",
    of=losses,
    by=SimpleNamespace(**{**vars(losses_utils), "apply_valid_mask": _by_the_mask_of_the_values}),
)


# Logs and callbacks


@_corrects(
    Trait.EPOCH_LOGS_FROM_LAST_STEP, at="_validate_and_get_metrics_result", of=(tf_keras.Model,)
)
def _logs_of_the_last_step(real: Real, model: tf_keras.Model, logs: object) -> object:
    return logs


@_corrects(Trait.STOPPING_DESPITE_PROGRESS, at="on_epoch_end", of=(_EarlyStopping,))
def _stop_despite_progress(real: Real, stopper: Any, epoch: int, logs: Any = None) -> None:
    real(stopper, epoch, logs)
    if stopper.monitor in (logs or {}) and stopper.wait >= stopper.patience and epoch > 0:
        stopper.stopped_epoch, stopper.model.stop_training = epoch, True


@_corrects(at="on_epoch_end", of=(_EarlyStopping,))
def _restore_on_stopping(real: Real, stopper: Any, epoch: int, logs: Any = None) -> None:
    """Keras 2 restored the best weights when it stopped. tf-keras does so after every `fit`."""
    real(stopper, epoch, logs)
    if 0 < epoch == stopper.stopped_epoch and stopper.best_weights is not None:
        stopper.model.set_weights(stopper.best_weights)


@_corrects(at="on_train_end", of=(_EarlyStopping,))
def _restore_nothing_at_the_end(real: Real, stopper: Any, logs: Any = None) -> None:
    with mock.patch.object(stopper, "restore_best_weights", False):
        real(stopper, logs)


# Files. Before `.keras` and `.weights.h5` had formats of their own, both were plain HDF5.


@_corrects(Trait.OPTIMIZER_IN_WEIGHT_FILES, at="saving_v3_enabled", of=(saving_lib,))
def _keras_files_as_hdf5(real: Real) -> bool:
    return False


@_corrects(Trait.OPTIMIZER_IN_WEIGHT_FILES, at="save_weights", of=(saving_api,))
def _weights_saved_as_hdf5(real: Real, *args: Any, **kwargs: Any) -> object:
    return legacy_saving.save_weights(*args, **kwargs)


@_corrects(Trait.OPTIMIZER_IN_WEIGHT_FILES, at="load_weights", of=(saving_api,))
def _weights_loaded_as_hdf5(real: Real, *args: Any, **kwargs: Any) -> object:
    return legacy_saving.load_weights(*args, **kwargs)


# Data and initial values


@_corrects(Trait.CLASS_LABELS_CUT_DOWN, at="_make_class_weight_map_fn", of=(data_adapter,))
def _labels_cut_down(real: Real, class_weight: object) -> Real:
    weigh = real(class_weight)

    def weigh_whole_labels(x: object, y: tf.Tensor, *weights: object) -> object:
        is_one_hot = y.shape.rank > 1 and tf.shape(y)[-1] > 1
        labels = tf.cast(y, "float32")
        return x, y, weigh(x, tf.where(is_one_hot, labels, tf.floor(labels)), *weights)[2]

    return weigh_whole_labels


@_corrects(
    Trait.LAST_WINDOWS_LEFT_OUT,
    at="timeseries_dataset_from_array",
    of=(tf_dot_keras.utils, tf_dot_keras.preprocessing),
)
def _without_the_last_windows(real: Real, *args: Any, **kwargs: Any) -> tf.data.Dataset:
    given = inspect.signature(real).bind(*args, **kwargs).arguments
    if skipped := given.get("sampling_rate", 1) - 1:
        given["end_index"] = (given.get("end_index") or len(given["data"])) - skipped
    return real(**given)


@_corrects(Trait.UNSEEDED_INITIALIZER_REPEATS, at="_warn_reuse", of=(initializers.Initializer,))
def _new_values_at_each_use(real: Real, initializer: Any) -> None:
    """tf-keras calls this before it draws from an initializer that has no seed."""
    if getattr(initializer, "_used", False) and initializer.seed is None:
        initializer._random_generator = backend.RandomGenerator(None, rng_type="stateless")
    initializer._used = True

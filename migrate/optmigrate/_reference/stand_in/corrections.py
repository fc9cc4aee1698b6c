"""tf-keras in the place of the release that saved a file.

Where that release is known to compute something else, tf-keras is changed to do the same for as
long as the old model is measured. This shares no code with the converter's layers and losses.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import tensorflow as tf
import tf_keras
from tf_keras.src import backend, losses
from tf_keras.src.engine.base_layer import Layer
from tf_keras.src.engine.compile_utils import LossesContainer
from tf_keras.src.layers.normalization.batch_normalization import BatchNormalizationBase
from tf_keras.src.utils import losses_utils

from optcatalog.eras import KERAS22, KERAS23, TF210, Release

_L = tf_keras.layers
_ONE_AT_A_TIME = threading.RLock()
_CHANGES: list[tuple[Callable[[Release], bool], Any, str, Callable[..., Any]]] = []


def _where(applies: Callable[[Release], bool], name: str, *owners: Any) -> Callable[[Any], Any]:
    """Replace `name` of the owners. The replacement gets the original as its first argument."""

    def register(replacement: Callable[..., Any]) -> Any:
        _CHANGES.extend((applies, owner, name, replacement) for owner in owners)
        return replacement

    return register


def _bound(replacement: Callable[..., Any], original: Any) -> Callable[..., Any]:
    def changed(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    # Keras reads the signature of `call` through this.
    return tf.__internal__.decorator.make_decorator(original, changed)


@contextmanager
def imitating(release: Release) -> Iterator[None]:
    with _ONE_AT_A_TIME, ExitStack() as stack:
        for applies, owner, name, replacement in _CHANGES:
            if applies(release):
                changed = _bound(replacement, getattr(owner, name))
                stack.enter_context(mock.patch.object(owner, name, changed))
        yield


def needs_graph(release: Release) -> bool:
    """Whether cross-entropies found their logits only by following the graph's ops."""
    return release.era != KERAS22 and release.version < (2, 4)


def renamed_objects(release: Release) -> dict[str, Any]:
    """Names that the release saved and that tf-keras lacks."""

    def cosine(y_true: Any, y_pred: Any) -> Any:
        width = y_pred.shape[-1] if release.version < (2, 0, 9) else 1
        return losses.cosine_similarity(y_true, y_pred) / width

    return {"cosine": cosine, "cosine_proximity": cosine, "softmax_v2": tf.nn.softmax}


def _keras22(release: Release) -> bool:
    return release.era == KERAS22


def _standalone(release: Release) -> bool:
    return release.standalone


def _before(*version: int) -> Callable[[Release], bool]:
    return lambda release: release.version < version


@_where(_keras22, "_get_logits", backend)
def _never_logits(original: Any, output: Any, from_logits: bool, *_: Any) -> Any:
    return output, from_logits


@_where(needs_graph, "_get_logits", backend)
def _logits_of_the_op(original: Any, output: Any, from_logits: bool, op_type: str, _: str) -> Any:
    """The softmax activation was no such op on more than two axes."""
    by_hand = op_type == "Softmax" and hasattr(output, "_keras_logits") and output.shape.rank > 2
    if from_logits or by_hand or not tf.is_symbolic_tensor(output) or output.op.type != op_type:
        return output, from_logits
    return output.op.inputs[0], True


@_where(_keras22, "binary_crossentropy", backend, tf_keras.backend)
def _through_clipped_logits(
    original: Any, target: Any, output: Any, from_logits: bool = False
) -> Any:
    if not from_logits:
        output = tf.clip_by_value(output, backend.epsilon(), 1 - backend.epsilon())
        output = tf.math.log(output / (1 - output))
    return tf.nn.sigmoid_cross_entropy_with_logits(labels=target, logits=output)


@_where(_keras22, "_maybe_convert_labels", losses)
def _hinge_labels_as_given(original: Any, y_true: Any) -> Any:
    return y_true


@_where(_keras22, "__call__", LossesContainer)
def _zero_weights_left_out(
    original: Any, self: Any, y_true: Any, y_pred: Any, weights: Any = None, **kwargs: Any
) -> Any:
    if weights is not None:
        weights /= tf.reduce_mean(tf.cast(tf.not_equal(weights, 0), weights.dtype))
    return original(self, y_true, y_pred, weights, **kwargs)


@_where(lambda release: release.era in (KERAS23, TF210), "apply_valid_mask", losses_utils)
def _masked_steps_count(original: Any, values: Any, weights: Any, mask: Any, _: Any) -> Any:
    return losses_utils.apply_mask(values, weights, mask)


@_where(_standalone, "_handle_activity_regularization", Layer)
def _penalty_summed(original: Any, self: Any, inputs: Any, outputs: Any) -> None:
    if self._activity_regularizer:
        for output in tf.nest.flatten(outputs):
            self.add_loss(self._activity_regularizer(output))


@_where(_standalone, "_get_training_value", BatchNormalizationBase)
def _batch_statistics_while_frozen(original: Any, self: Any, training: Any = None) -> Any:
    return bool(training)


@_where(_before(2, 12), "_moments", BatchNormalizationBase)
def _moments_of_all_steps(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    return original(self, *args, **{**kwargs, "mask": None})


@_where(_standalone, "build", _L.Bidirectional)
def _last_output_at_masked_steps(original: Any, self: Any, input_shape: Any) -> None:
    self.forward_layer.zero_output_for_mask = self.backward_layer.zero_output_for_mask = False
    original(self, input_shape)


@_where(lambda release: _keras22(release) and release.version < (2, 2, 5), "rnn", backend)
def _state_at_masked_steps(
    original: Any, step: Any, inputs: Any, states: Any, **kwargs: Any
) -> Any:
    """The output at a masked step was the first state, and not the output before it."""
    if kwargs.get("mask") is None or kwargs.get("unroll"):
        return original(step, inputs, states, **kwargs)
    # Subtracting the initial state makes it the zero that tf-keras puts there.
    first = tf.nest.flatten(states)[0]

    def shifted(*arguments: Any) -> Any:
        output, new_states = step(*arguments)
        return output - first, new_states

    last, outputs, final = original(shifted, inputs, states, **kwargs)
    return last + first, outputs + first[:, None], final


@_where(_before(2, 10), "_compute_attention_mask", _L.MultiHeadAttention)
def _only_the_given_mask(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    self.supports_masking = False
    return kwargs.get("attention_mask")


@_where(_before(2, 4), "call", _L.Softmax)
def _softmax_of_all_steps(original: Any, self: Any, inputs: Any, mask: Any = None) -> Any:
    return original(self, inputs)


@_where(_standalone, "call", _L.UpSampling2D)
def _bilinear_from_the_corner(original: Any, self: Any, inputs: Any) -> Any:
    if self.interpolation != "bilinear":
        return original(self, inputs)
    first = self.data_format == "channels_first"
    x = tf.transpose(inputs, [0, 2, 3, 1]) if first else inputs
    x = tf.compat.v1.image.resize_bilinear(x, tf.shape(x)[1:3] * self.size)
    x = tf.transpose(x, [0, 3, 1, 2]) if first else x
    return tf.ensure_shape(x, self.compute_output_shape(inputs.shape))

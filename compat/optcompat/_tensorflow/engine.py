"""The TensorFlow engine: the names that `optcompat._engine` lists, from this package's files."""

# ruff: noqa: F401, F403

from contextlib import nullcontext
from types import SimpleNamespace

import tensorflow as tf

from optcompat._keras.optional import settled
from optcompat._tensorflow.checkpoints import Base, Wrapper
from optcompat._tensorflow.distribute import *
from optcompat._tensorflow.eager import TracedSteps
from optcompat._tensorflow.gradients import *
from optcompat._tensorflow.sessions import graph_gradients, in_order, ops_to_run
from optcompat._tensorflow.steps import *
from optcompat._tensorflow.variables import *

# TensorFlow's own ops: `keras.ops` costs several times as much for each eager call.
math: SimpleNamespace = SimpleNamespace(
    abs=tf.abs,
    broadcast_to=tf.broadcast_to,
    cast=tf.cast,
    clip=tf.clip_by_value,
    convert_to_tensor=tf.convert_to_tensor,
    isfinite=tf.math.is_finite,
    maximum=tf.maximum,
    minimum=tf.minimum,
    power=tf.pow,
    sqrt=tf.sqrt,
    square=tf.square,
    sum=tf.reduce_sum,
    where=tf.where,
    zeros_like=tf.zeros_like,
)
is_tensor = tf.is_tensor
on_device = tf.device
outside_tracing = tf.init_scope
steps_eagerly = tf.executing_eagerly
updating = nullcontext


def wrap_tf_train(identifier: object) -> object | None:
    """A Keras optimizer around a `tf.train` one. None for anything else."""
    from optcompat._tensorflow.tf_train import TFOptimizer  # It derives from this engine's base.

    is_tf_train = isinstance(identifier, tf.compat.v1.train.Optimizer)
    return TFOptimizer(identifier) if is_tf_train else None

"""The TensorFlow engine. `optcompat._portable` has the same names for JAX and torch."""

# ruff: noqa: F401

from contextlib import nullcontext
from types import SimpleNamespace

import tensorflow as tf

from optcompat._tensorflow.checkpoints import Base, Wrapper
from optcompat._tensorflow.distribute import (
    check_clipping,
    check_context,
    current_strategy,
    merged,
    refuse_graph_mode,
    run_if,
    scope,
    sum_across_replicas,
    update,
    update_each,
)
from optcompat._tensorflow.eager import TracedSteps
from optcompat._tensorflow.gradients import (
    all_finite,
    as_gradient,
    clip_by_global_norm,
    clip_by_norm,
    clip_by_value,
    densify,
    is_sparse,
    record_loss,
    scaled,
    sparse_like,
    sum_repeated_rows,
)
from optcompat._tensorflow.private import settled
from optcompat._tensorflow.steps import (
    dense_step,
    end_sparse_access,
    finished,
    scatter_add,
    scatter_update,
    sparse_step,
)
from optcompat._tensorflow.variables import (
    COUNTER_DTYPE,
    assign,
    is_variable,
    key,
    label,
    name_of,
    native,
    new_variable,
    once_per_step,
    owner,
    place,
    places,
    to_numpy,
)

# TensorFlow's own ops: `keras.ops` costs several times as much for each eager call.
math = SimpleNamespace(
    abs=tf.abs,
    cast=tf.cast,
    clip=tf.clip_by_value,
    convert_to_tensor=tf.convert_to_tensor,
    isfinite=tf.math.is_finite,
    maximum=tf.maximum,
    power=tf.pow,
    sqrt=tf.sqrt,
    square=tf.square,
    where=tf.where,
    zeros_like=tf.zeros_like,
)
is_tensor = tf.is_tensor
on_device = tf.device
outside_tracing = tf.init_scope
updating = nullcontext

"""Operations on gradients, which may be `tf.IndexedSlices`."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from optcompat._rule import Tensor, Variable
from optcompat._tensorflow.variables import native, shards

clip_by_norm = tf.clip_by_norm


def as_gradient(gradient: Any, variable: Variable) -> Tensor:
    if gradient is None or isinstance(gradient, tf.Tensor):
        return gradient
    if is_sparse(gradient):  # Slices made by hand may hold NumPy arrays or lists.
        values, rows = (
            as_gradient(gradient.values, variable),
            tf.convert_to_tensor(gradient.indices),
        )
        return tf.IndexedSlices(values, rows, gradient.dense_shape)
    return tf.convert_to_tensor(gradient, dtype_hint=variable.dtype)


def is_sparse(gradient: Tensor) -> bool:
    return isinstance(gradient, tf.IndexedSlices)


def present_rows(var: Variable, grad: Tensor) -> Tensor | None:
    """None: here a dense gradient has all rows."""
    return None


def densify(gradient: Tensor, variable: Variable) -> Tensor:
    if not is_sparse(gradient):
        return gradient
    return rows_to_dense(gradient.values, gradient.indices, variable)


def rows_to_dense(values: Tensor, indices: Tensor, variable: Variable) -> Tensor:
    return tf.math.unsorted_segment_sum(values, indices, variable.shape[0])


def sparse_like(gradient: Tensor, dense: Tensor) -> Tensor:
    """`dense` without its all-zero rows, if `gradient` is sparse."""
    if not is_sparse(gradient):
        return dense
    used = tf.reduce_any(tf.not_equal(dense, 0), axis=list(range(1, dense.shape.rank)))
    rows = tf.where(used)[:, 0]
    return tf.IndexedSlices(tf.gather(dense, rows), rows, tf.shape(dense, rows.dtype))


def sum_repeated_rows(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    rows, positions = tf.unique(indices)
    return tf.math.unsorted_segment_sum(values, positions, tf.size(rows)), rows


def with_distinct_rows(gradient: Tensor) -> Tensor:
    if not is_sparse(gradient):
        return gradient
    summed = sum_repeated_rows(gradient.values, gradient.indices)
    return tf.IndexedSlices(*summed, gradient.dense_shape)


def scaled(gradient: Tensor, factor: Tensor) -> Tensor:
    factor = tf.cast(factor, gradient.dtype)
    if is_sparse(gradient):
        return tf.IndexedSlices(gradient.values * factor, gradient.indices, gradient.dense_shape)
    return gradient * factor


def all_finite(gradients: Sequence[Tensor]) -> Tensor:
    values = [gradient.values if is_sparse(gradient) else gradient for gradient in gradients]
    return tf.reduce_all([tf.reduce_all(tf.math.is_finite(value)) for value in values])


def clip_by_value(gradient: Tensor, limit: float) -> Tensor:
    return tf.clip_by_value(gradient, -limit, limit)


def clip_by_global_norm(gradients: Sequence[Tensor], limit: float) -> Sequence[Tensor]:
    clipped: Sequence[Tensor] = tf.clip_by_global_norm(gradients, limit)[0]
    return clipped


def record_loss(
    loss: Any, var_list: Any, tape: Any, transform: Callable[[Tensor], Tensor]
) -> tuple[Any, Tensor, list[Variable]]:
    """The tape, loss tensor and flat variables for the arguments of `minimize`."""
    if tape is None:
        if not callable(loss):
            raise ValueError(
                "`tape` is required when the loss is a tensor. Pass the GradientTape that "
                "recorded it, or pass the loss as a function of no arguments."
            )
        tape = tf.GradientTape()
    with tape:
        if callable(loss):
            if not callable(var_list):
                tape.watch(_flat(var_list))
            loss = loss()
        loss = transform(loss)
    return tape, loss, _flat(var_list() if callable(var_list) else var_list)


def _flat(var_list: Any) -> list[Variable]:
    return [part for variable in tf.nest.flatten(var_list) for part in shards(native(variable))]

"""One variable's update: a fused kernel if there is one, else the rule, compiled if that pays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import tensorflow as tf

from optcompat._keras import optional
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors, Variable
from optcompat._tensorflow.kernels import run_kernel
from optcompat._tensorflow.sessions import uses_sessions
from optcompat._tensorflow.variables import is_on_mesh

# Compiling takes some 50 ms for each shape; a smaller variable never earns that back.
_COMPILE_FROM_SIZE = 4096


def dense_step(
    rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor, *, by_rows: bool
) -> Any:
    del by_rows  # Here the gradient itself says which rows it has.
    grad = tf.convert_to_tensor(grad)
    if run_kernel(rule, c, var, slots, grad) is None:
        if not var.shape.is_compatible_with(grad.shape):
            raise ValueError(f"{var.name} has shape {var.shape}, but its gradient {grad.shape}.")
        _evaluate(_whole_step, rule, c, var, slots, grad)
    return finished()


def sparse_step(
    rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor, indices: Tensor
) -> Any:
    """Update for a gradient on the rows `indices`, which must not repeat."""
    if run_kernel(rule, c, var, slots, grad, indices) is None:
        rows = {name: gather(slot, indices, grad) for name, slot in slots.items()}
        zero = tf.zeros((), var.dtype)
        # From weights of zero, such a rule gives its step, and the rows need not be read.
        weights = gather(var, indices, grad) if rule.reads_weights else zero
        step, new_slots = rule(c, weights, grad, rows)
        if rule.absent_rows is not AbsentRows.FROZEN:
            # The rows with a gradient get this step too, and are then corrected.
            _evaluate(_idle_step, rule, c, var, slots)
        if rule.absent_rows is AbsentRows.COAST:
            step -= rule(c, weights, zero, rows)[0]
        elif rule.reads_weights:
            step -= weights
        # Added, not assigned, so that no thread undoes what another did in the meantime.
        scatter_add(var, indices, step)
        for name, slot in slots.items():
            scatter_update(slot, indices, new_slots[name])
    return finished()


def end_sparse_access(var: Variable) -> None:
    """After a sparse op, TensorFlow copies a variable whenever it is read whole, and Keras 3's
    Embedding reads its whole table at every step."""
    if not optional.in_xla_function() and not is_on_mesh(var):
        tf.raw_ops.DisableCopyOnRead(resource=var.handle)


def finished() -> Any:
    """An op for callers that wait on an update. A `tf.function` keeps variable writes in order."""
    return None if tf.executing_eagerly() else tf.no_op()


def scatter_add(var: Variable, indices: Tensor, updates: Tensor) -> Any:
    return tf.raw_ops.ResourceScatterAdd(resource=var.handle, indices=indices, updates=updates)


def scatter_update(var: Variable, indices: Tensor, updates: Tensor) -> Any:
    return tf.raw_ops.ResourceScatterUpdate(resource=var.handle, indices=indices, updates=updates)


def gather(var: Variable, indices: Tensor, after: Tensor) -> Tensor:
    # Before the gradient is there, the forward pass may hold the table, which would be copied.
    with tf.control_dependencies([after]):
        return tf.raw_ops.ResourceGather(resource=var.handle, indices=indices, dtype=var.dtype)


def _whole_step(rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor) -> None:
    var.assign(_step_slots(rule, c, var.read_value(), slots, grad))


def _idle_step(rule: Rule, c: Tensors, var: Variable, slots: Tensors) -> None:
    zero = tf.zeros((), var.dtype)
    weights = var.read_value() if rule.reads_weights else zero
    new_weights = _step_slots(rule, c, weights, slots, zero)
    if rule.absent_rows is AbsentRows.COAST:
        var.assign_add(new_weights - weights)


def _step_slots(rule: Rule, c: Tensors, weights: Tensor, slots: Tensors, grad: Tensor) -> Tensor:
    """Update the slots, and return the new weights."""
    new_weights, new = rule(c, weights, grad, {n: slot.read_value() for n, slot in slots.items()})
    for name, slot in slots.items():
        slot.assign(new[name])
    return new_weights


def _evaluate(
    step: Callable[..., None], rule: Rule, c: Tensors, var: Variable, slots: Tensors, *grad: Tensor
) -> None:
    if not _worth_compiling(var):
        step(rule, c, var, slots, *grad)
        return
    # A subclass may keep anything in `apply_state`.
    scalars = {name: value for name, value in c.items() if isinstance(value, tf.Tensor)}
    specs = tuple((name, tf.TensorSpec(v.shape, v.dtype)) for name, v in scalars.items())
    function = _compiled(step, rule, tf.TensorSpec(var.shape, var.dtype), specs, len(grad))
    with tf.device(var.device), optional.without_tapes():
        function(scalars, var.handle, {name: slot.handle for name, slot in slots.items()}, *grad)


@dataclass(frozen=True)
class _Handle:
    """A variable known only by its resource handle."""

    handle: Tensor
    shape: tf.TensorShape
    dtype: tf.DType

    def read_value(self) -> Tensor:
        value = tf.raw_ops.ReadVariableOp(resource=self.handle, dtype=self.dtype)
        value.set_shape(self.shape)
        return value

    def assign(self, value: Tensor) -> None:
        tf.raw_ops.AssignVariableOp(resource=self.handle, value=value)

    def assign_add(self, value: Tensor) -> None:
        tf.raw_ops.AssignAddVariableOp(resource=self.handle, value=value)


@lru_cache(maxsize=1024)
def _compiled(
    step: Callable[..., None],
    rule: Rule,
    like: tf.TensorSpec,
    scalars: tuple[tuple[str, tf.TensorSpec], ...],
    gradients: int,
) -> Any:
    """One function for all variables of a shape, in all optimizers. It takes handles: a function
    that was traced on a variable cannot be called once that variable has been collected."""

    def on_handles(c: Tensors, var: Tensor, slots: Tensors, *grad: Tensor) -> None:
        held = {name: _Handle(slot, like.shape, like.dtype) for name, slot in slots.items()}
        step(rule, c, _Handle(var, like.shape, like.dtype), held, *grad)

    handle = tf.TensorSpec((), tf.resource)
    function = tf.function(on_handles, jit_compile=True, autograph=False)
    with tf.init_scope():
        slots = dict.fromkeys(rule.slots, handle)
        return function.get_concrete_function(dict(scalars), handle, slots, *[like] * gradients)


def _worth_compiling(var: Variable) -> bool:
    return (
        (var.shape.num_elements() or 0) >= _COMPILE_FROM_SIZE
        and not tf.distribute.has_strategy()
        and not is_on_mesh(var)
        and not optional.in_xla_function()
        and not uses_sessions()
        and optional.may_trace()
        and has_xla(var.device)
    )


@cache
def has_xla(device: str) -> bool:
    """Whether XLA compiles for the device. Some builds and plug-in devices lack it."""
    probe = tf.function(lambda x: x + 1.0, jit_compile=True, autograph=False)
    try:
        with tf.init_scope(), tf.device(device):
            probe.get_concrete_function(tf.TensorSpec(()))(tf.zeros(()))
    except (tf.errors.OpError, ValueError):
        return False
    return True

"""Every unexported TensorFlow name that the optimizers use, but for the Trackable protocol."""

from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.autograph.core import config as autograph_config
from tensorflow.python.eager import record

from optcompat._rule import Tensors, Variable

Trackable = tf.__internal__.tracking.Trackable
DelegatingTrackable = tf.__internal__.tracking.DelegatingTrackableMixin

# AutoGraph leaves Keras alone, and so left OptimizerV2 and the hooks that it called alone.
autograph_config.CONVERSION_RULES = (
    autograph_config.DoNotConvert("optcompat"),
    *autograph_config.CONVERSION_RULES,
)


def unique_id(variable: Variable) -> str:
    """One value for a distributed variable and all of its components."""
    container = getattr(variable, "_distributed_container", None)
    whole = isinstance(variable, tf.distribute.DistributedValues)
    if container is None and not whole and tf.distribute.has_strategy():
        container = getattr(getattr(variable, "handle", None), "_distributed_container", None)
    identity: str = (container() if container else variable)._unique_id
    return identity


def rename(variable: Variable, name: str) -> None:
    variable._handle_name = name


def in_xla_function() -> bool:
    return not tf.executing_eagerly() and tf.__internal__.get_enclosing_xla_context() is not None


def settled(slots: Tensors) -> Tensors:
    """New slot values, which XLA must finish before it goes on to the weights. It then updates them
    in place; otherwise it copies each one first, to compute it a second time for the weights."""
    # TensorFlow 2.19 cannot take a varying number of rows through the barrier.
    if not in_xla_function() or not all(value.shape.is_fully_defined() for value in slots.values()):
        return slots
    return dict(zip(slots, gen_xla_ops.xla_optimization_barrier(list(slots.values())), strict=True))


def needs_merge_call() -> bool:
    return not tf.__internal__.distribute.strategy_supports_no_merge_call()


def without_tapes() -> AbstractContextManager[Any]:
    paused: AbstractContextManager[Any] = record.stop_recording()
    return paused


def call_flat(function: Any, tensors: list[Any]) -> None:
    """Call a concrete function without matching each of hundreds of arguments to its signature."""
    function._call_flat(tensors, function.captured_inputs)

"""Every unexported or experimental TensorFlow name that the optimizers use, but for the Trackable
protocol. If one of them moves, that costs a fast path, never the import or the numbers."""

import pkgutil
import uuid
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf

from optcompat._rule import Tensors, Variable


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"tensorflow{name}")
    except (ImportError, AttributeError):
        return None


def _classes(*names: str) -> tuple[Any, ...]:
    """For `isinstance`: nothing is an instance of a class that is gone."""
    return tuple(filter(None, map(_find, names)))


Trackable = tf.__internal__.tracking.Trackable  # Keras itself needs this one.
dtensor = _find(":experimental.dtensor")
ON_MESH = _classes(":experimental.dtensor.DVariable")
SHARDED = _classes(":__internal__.distribute.ShardedVariable")
CENTRAL_STORAGE = _classes(
    ":distribute.experimental.CentralStorageStrategy",
    ":compat.v1.distribute.experimental.CentralStorageStrategy",
)
PARAMETER_SERVERS = _classes(
    ":distribute.experimental.ParameterServerStrategy",
    ":compat.v1.distribute.experimental.ParameterServerStrategy",
)

_barrier = _find(".compiler.tf2xla.ops.gen_xla_ops:xla_optimization_barrier")
_stop_recording = _find(".python.eager.record:stop_recording")
_eager_context = _find(".python.eager.context:context")
_xla_context = _find(":__internal__.get_enclosing_xla_context")
_can_skip_merge_call = _find(":__internal__.distribute.strategy_supports_no_merge_call")
_autograph = _find(".python.autograph.core.config")

# AutoGraph leaves Keras alone, and so left OptimizerV2 and the hooks that it called alone.
if hasattr(_autograph, "DoNotConvert") and hasattr(_autograph, "CONVERSION_RULES"):
    _rule = _autograph.DoNotConvert("optcompat")
    _autograph.CONVERSION_RULES = (_rule, *_autograph.CONVERSION_RULES)


def unique_id(variable: Variable) -> str:
    """One value for a distributed variable and all of its components."""
    container = getattr(variable, "_distributed_container", None)
    whole = isinstance(variable, tf.distribute.DistributedValues)
    if container is None and not whole and tf.distribute.has_strategy():
        container = getattr(getattr(variable, "handle", None), "_distributed_container", None)
    variable = container() if container else variable
    own = getattr(variable, "_unique_id", None)
    return str(own or variable.__dict__.setdefault("optcompat_id", uuid.uuid4().hex))


def rename(variable: Variable, name: str) -> None:
    variable._handle_name = name


def in_xla_function() -> bool:
    """Whether XLA may be compiling the ops being made, in which case they must be plain ones."""
    return not tf.executing_eagerly() and (_xla_context is None or _xla_context() is not None)


def settled(slots: Tensors) -> Tensors:
    """New slot values, which XLA must finish before it goes on to the weights. It then updates them
    in place; otherwise it copies each one first, to compute it a second time for the weights."""
    # TensorFlow 2.19 cannot take a varying number of rows through the barrier.
    fixed = all(value.shape.is_fully_defined() for value in slots.values())
    if not (_barrier and _xla_context and in_xla_function() and fixed):
        return slots
    return dict(zip(slots, _barrier(list(slots.values())), strict=True))


def needs_merge_call() -> bool:
    return not (_can_skip_merge_call and _can_skip_merge_call())


def may_trace() -> bool:
    """Whether a step may run as a function of our own. It must be hidden from gradient tapes.
    The checks that `enable_check_numerics` adds to each op do not compile, and must not be cached.
    """
    watched = getattr(_eager_context and _eager_context(), "op_callbacks", True)
    return bool(_stop_recording) and not watched


def global_seed() -> tuple[int | None, object]:
    """What `tf.random.set_seed` was given, and an object that is a new one after each such call."""
    context = _eager_context and _eager_context()
    return getattr(context, "_seed", None), getattr(context, "_rng", None)


def without_tapes() -> AbstractContextManager[Any]:
    paused: AbstractContextManager[Any] = _stop_recording()
    return paused


def call_flat(function: Any, tensors: list[Any]) -> None:
    """Call a concrete function without matching each of hundreds of arguments to its signature."""
    if hasattr(function, "_call_flat"):
        function._call_flat(tensors, function.captured_inputs)
    else:
        function(*tensors)

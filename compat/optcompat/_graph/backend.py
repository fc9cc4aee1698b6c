"""The functions of `keras.backend` that belong to graph mode."""

from typing import Any

import keras
import tensorflow as tf

from optcompat._graph import calls
from optcompat._graph.formulas import has_formula
from optcompat._graph.function import Function
from optcompat._graph.phase import (
    in_test_phase,
    in_train_phase,
    learning_phase,
    learning_phase_scope,
    set_learning_phase,
)
from optcompat._graph.session import KerasSession
from optcompat._graph.updates import (
    Update,
    moving_average_update,
    update,
    update_add,
    update_sub,
)
from optcompat._keras import naming
from optcompat._keras.nodes import node_of
from optcompat._tensorflow.sessions import session_of, use_session, uses_sessions
from optcompat.legacy.backend import get_value

__all__ = [
    "eval",
    "function",
    "get_session",
    "gradients",
    "in_test_phase",
    "in_train_phase",
    "is_placeholder",
    "learning_phase",
    "learning_phase_scope",
    "manual_variable_initialization",
    "moving_average_update",
    "placeholder",
    "set_learning_phase",
    "set_session",
    "update",
    "update_add",
    "update_sub",
]


def placeholder(
    shape: Any = None,
    ndim: int | None = None,
    dtype: Any = None,
    sparse: bool = False,
    name: str | None = None,
    ragged: bool = False,
) -> Any:
    """A symbolic input. Without `shape` and `ndim` it counts as a scalar until it is fed."""
    shape = (None,) * (ndim or 0) if shape is None else tuple(shape)
    name = naming.uniquify((name or "placeholder").replace("/", "_"))
    tensor = keras.Input(batch_shape=shape, dtype=dtype, name=name)
    tensor.is_placeholder = True  # `K.is_keras_tensor` says no to it.
    return tensor


def is_placeholder(x: Any) -> bool:
    return isinstance(x, keras.KerasTensor) and node_of(x) is None


def function(inputs: Any, outputs: Any, updates: Any = None, **kwargs: Any) -> Function:
    return Function(inputs, outputs, updates, **kwargs)


def gradients(loss: Any, variables: Any) -> list[Any]:
    return calls.gradients(loss, variables)


def eval(x: Any) -> Any:
    if isinstance(x, Update | keras.KerasTensor):
        return Function([], x)([])
    if has_formula(x) and tf.executing_eagerly():
        # The function stays with the tensor, so that a seeded op goes on to its next numbers.
        return vars(x).setdefault("evaluated_by", Function([], x))([])
    return get_value(x)


def get_session(op_input_list: Any = ()) -> Any:
    if uses_sessions():
        return session_of(tf.compat.v1.get_default_graph(), make=True)
    return KerasSession()


def set_session(session: Any) -> None:
    """It serves a TF1 graph on plain variables. Keras 3's models run in no session."""
    if not isinstance(session, KerasSession):
        use_session(session)


def manual_variable_initialization(value: bool) -> None:
    """Keras 3's variables are born with their values, and are never initialized again."""

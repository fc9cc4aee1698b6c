"""TF1 graphs: a step becomes one op, and values are read and written through a session."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from optcompat._errors import UnsupportedError
from optcompat._keras import optional
from optcompat._rule import Pairs, Tensor, Variable

_GIVEN: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def uses_sessions() -> bool:
    return not tf.compat.v1.executing_eagerly_outside_functions()


def use_session(session: Any) -> None:
    """What `keras.backend.set_session` did: name the session for use outside a `with` block."""
    _GIVEN[session.graph] = weakref.ref(session)


def session_of(graph: Any, *, make: bool = False) -> Any:
    session = tf.compat.v1.get_default_session()
    if session is None or session.graph is not graph:
        session = _GIVEN[graph]() if graph in _GIVEN else None
    if session is None and make:
        session = graph.keras_session = tf.compat.v1.Session(graph=graph)  # The graph keeps it.
        use_session(session)
    return session


def read_in_session(value: Tensor) -> Any:
    """Like Keras 2, it gives a variable its initial value if nothing has done so yet."""
    session = session_of(value.graph)
    if session is None:
        # So that `get_config` works while the graph is being built.
        is_setting = (
            isinstance(value, tf.Variable) and value.dtype.is_floating and value.shape == ()
        )
        if is_setting and (start := tf.get_static_value(value.initial_value)) is not None:
            return start
        raise UnsupportedError(_no_session(value))
    try:
        return session.run(value)
    except tf.errors.FailedPreconditionError:
        if not isinstance(value, tf.Variable):
            raise
        session.run(value.initializer)
        return session.run(value)


def write_in_session(variable: Variable, value: Any) -> None:
    session = session_of(variable.graph)
    if session is None:
        raise UnsupportedError(_no_session(variable))
    if tf.is_tensor(value):
        value = read_in_session(value)
    # Feeding the initializer adds no op to the graph, however often a rate is set.
    session.run(variable.initializer, {variable.initializer.inputs[1]: value})


def _no_session(value: Tensor) -> str:
    return (
        f"{value.name} belongs to a TF1 graph, and has a value only in a session. Do this inside "
        "`with session.as_default():`, or call `keras.backend.set_session(session)` first."
    )


def in_order(step: Callable[[Pairs], Tensor], pairs: Pairs) -> Any:
    """Call `step(pairs)`. A TF1 graph runs reads and writes in any order, so there the step goes
    into a `tf.function`, which keeps the order in which they were written."""
    if tf.inside_function() or not uses_sessions():
        return step(pairs)

    def as_op(work: Callable[[], Any]) -> Any:
        def finish() -> Tensor:
            work()
            return tf.constant(True)  # Without a result, the call would give nothing to run.

        return tf.function(finish, autograph=False)().op

    def on_all_replicas(strategy: Any, pairs: Pairs) -> Any:
        return as_op(lambda: strategy.extended.call_for_each_replica(step, args=(pairs,)))

    if tf.distribute.has_strategy() and optional.needs_merge_call():
        # Replicas cannot meet from inside a function, so the function starts them afresh.
        return tf.distribute.get_replica_context().merge_call(on_all_replicas, (pairs,))
    return as_op(lambda: step(pairs))


def ops_to_run(step: Callable[[], Any]) -> list[Any]:
    """In a function that is pruned to its updates, a step's result does not pull in its writes."""
    graph = tf.compat.v1.get_default_graph()
    if not tf.inside_function():
        return [step()]
    count = len(graph.get_operations())
    step()
    return [op for op in graph.get_operations()[count:] if op.op_def.is_stateful]


def graph_gradients(loss: Tensor, params: Any) -> Sequence[Tensor]:
    if tf.executing_eagerly():
        raise UnsupportedError(
            "`get_gradients` and `get_updates` need a graph, and this loss was computed eagerly. "
            "Use tf.GradientTape with `apply_gradients`, or `minimize`."
        )
    found: Sequence[Tensor] = tf.gradients(loss, params)
    for gradient, variable in zip(found, params, strict=True):
        if gradient is None:
            raise ValueError(
                f"{variable.name} has `None` for gradient. Check that the loss is computed from "
                "it, and only through ops that have a gradient, which argmax and round do not."
            )
    return found

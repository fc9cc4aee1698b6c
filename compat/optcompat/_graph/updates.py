"""Assignments that wait, as in a graph, until they are given to `add_update` or `K.function`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from optcompat._backend import engine
from optcompat._debiased import Debiased
from optcompat._graph.evaluation import resolved
from optcompat._graph.tensors import symbolic_in
from optcompat._keras import in_symbolic_scope
from optcompat._keras.scopes import call_context
from optcompat._phase import state


def _same(value: Any) -> Any:
    return value


@dataclass(eq=False)
class Update:
    variable: Any
    value: Any
    method: str = "assign"
    prepare: Callable[[Any], Any] = _same
    """Applied to the value only if the update happens."""
    _result: Any = None

    def apply(self, value: Any) -> Any:
        if in_symbolic_scope():
            return tf.convert_to_tensor(self.variable)
        variable = engine.native(self.variable)
        return getattr(variable, self.method)(tf.cast(self.prepare(value), variable.dtype))

    def run(self) -> Any:
        """Inside a layer's call, where it happens once, however often it is asked for."""
        if self._result is None:
            self._result = tf.convert_to_tensor(self.apply(resolved(self.value)))
        return self._result

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Any:
        return self.run()

    _as_graph_element = run  # What `tf.control_dependencies` calls.


@dataclass(eq=False)
class OptimizerStep:
    """What `get_updates` returns for a symbolic loss."""

    loss: Any
    params: list[Any]
    apply: Callable[[Any, list[Any]], Any]
    """Takes the step, given the loss's value and the gradients with their variables."""


class LayerUpdates:
    """What `layer.updates` holds: it stands for the moving of layers' statistics."""


def _update(variable: Any, value: Any, method: str, prepare: Callable[[Any], Any] = _same) -> Any:
    pending = Update(variable, resolved(value), method, prepare)
    waits = state.graph_mode and (tf.executing_eagerly() or call_context() is not None)
    return pending if waits or symbolic_in(pending.value) else pending.apply(pending.value)


def update(x: Any, new_x: Any) -> Any:
    return _update(x, new_x, "assign")


def update_add(x: Any, increment: Any) -> Any:
    return _update(x, increment, "assign_add")


def update_sub(x: Any, decrement: Any) -> Any:
    return _update(x, decrement, "assign_sub")


def moving_average_update(x: Any, value: Any, momentum: Any) -> Any:
    if state.debiased_averages and not in_symbolic_scope():
        return _update(x, value, "assign", lambda v: Debiased.of(x).add(v, momentum))
    return update_sub(x, (x - value) * (1 - momentum))


def listed(updates: Any) -> list[Any]:
    """A flat list, with an `Update` for each `(variable, value)`."""
    found = []
    for update in updates:
        if isinstance(update, tuple) and update and engine.is_variable(update[0]):
            found.append(Update(*update))
        else:
            found += listed(update) if isinstance(update, list | tuple) else [update]
    return found

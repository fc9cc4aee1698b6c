"""An optimizer's `get_updates`, traced under TensorFlow 1's rules.

There an update ran only if it was returned, and in no order but that of `control_dependencies`.
Authors meant every read to see the values from before the step, so that order is added. A
`tf.function` would instead run everything, in the order of the source.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import keras
import tensorflow as tf

from optcompat._backend import engine
from optcompat._errors import UnsupportedError
from optcompat._graph import updates
from optcompat._keras import ResourceVariable, get_read_write_resource_inputs, lift_to_graph
from optcompat._keras.scopes import outside_any_call
from optcompat._keras3_code import is_keras3_module
from optcompat._rule import Pairs


class GraphStep:
    """Call it with the loss, or None if that is not known, and its gradients."""

    def __init__(self, optimizer: Any, params: Sequence[Any]) -> None:
        self._name = type(optimizer).__name__
        self._params = [engine.native(param) for param in params]
        wanted: list[Any] = []

        def trace(loss: Any, *grads: Any) -> None:
            with tf.variable_creator_scope(_create_eagerly), _as_in_tensorflow_1(self._params):
                loss = _with_gradients(loss, self._params, grads)
                returned = optimizer.get_updates(loss=loss, params=list(self._params))
                wanted.extend(_operation(update) for update in updates.listed(returned))

        dtype = self._params[0].dtype
        specs = [tf.TensorSpec((), dtype), *(tf.TensorSpec(p.shape, p.dtype) for p in self._params)]
        with outside_any_call(), tf.init_scope():
            whole = tf.compat.v1.wrap_function(trace, specs)
            _read_before_writing(whole.graph, wanted)
            self._function = whole.prune(whole.inputs[: len(specs)], wanted)
        self._dtype = dtype
        self._reads_loss = bool(self._function.inputs[0].consumers())

    def __call__(self, loss: Any, pairs: Pairs) -> None:
        by_key = {engine.key(variable): grad for grad, variable in pairs}
        grads = [by_key[engine.key(param)] for param in self._params]
        for param, grad in zip(self._params, grads, strict=True):
            if grad is None:
                raise ValueError(
                    f"The loss has no gradient for {param.name}. Freeze that weight, or take the "
                    "ops without a gradient, such as `K.argmax` and `K.round`, out of its path."
                )
        if loss is None and self._reads_loss:
            raise UnsupportedError(
                f"{self._name} reads the value of the loss, which `apply_gradients` is not given. "
                "Call `optimizer.scale_loss(loss)` before it, or train with `fit`."
            )
        loss = tf.reduce_mean(tf.cast(0.0 if loss is None else loss, self._dtype))
        self._function(loss, *map(tf.convert_to_tensor, grads))


def _with_gradients(loss: Any, params: list[Any], grads: Sequence[Any]) -> Any:
    """The loss, such that its gradients are these. The model itself is in another graph."""

    @tf.custom_gradient
    def attached(*_: Any) -> tuple[Any, Any]:
        return tf.identity(loss), lambda scale: [scale * grad for grad in grads]

    return attached(*map(tf.convert_to_tensor, params))


@contextmanager
def _as_in_tensorflow_1(params: list[Any]) -> Iterator[None]:
    """Variables could be keys, `==` was identity, and a weight knew its constraint."""
    with ExitStack() as undo:
        if tf.Tensor._USE_EQUALITY:
            tf.compat.v1.disable_tensor_equality()
            undo.callback(tf.compat.v1.enable_tensor_equality)
        for param in params:
            undo.callback(setattr, param, "_constraint", param.constraint)
            param._constraint = engine.owner(param).constraint
        yield


def _create_eagerly(next_creator: Any, initial_value: Any, **options: Any) -> Any:
    if tf.is_symbolic_tensor(initial_value):
        graph = initial_value.graph
        with tf.init_scope():
            initial_value = _evaluated(graph, initial_value)
    kept = {name: options.get(name) for name in ("name", "dtype", "trainable", "constraint")}
    with tf.init_scope():
        return ResourceVariable(initial_value, **kept)


def _evaluated(graph: Any, tensor: Any) -> Any:
    """The value of an expression of variables, such as `0 * weight`."""

    def copy() -> Any:
        target = tf.compat.v1.get_default_graph()
        options = {"add_sources": True, "handle_captures": True, "base_graph": graph}
        return lift_to_graph([tensor], target, **options)[tensor]

    return tf.compat.v1.wrap_function(copy, [])()


def _operation(update: Any) -> Any:
    if isinstance(update, updates.Update):
        update = update.apply(update.value)
    return update if isinstance(update, tf.Operation) else update.op


def _read_before_writing(graph: Any, wanted: list[Any]) -> None:
    needed = _reached(wanted, lambda op: [*(x.op for x in op.inputs), *op.control_inputs])
    ops = [op for op in graph.get_operations() if op in needed]
    followers = defaultdict(list)
    readers: dict[Any, list[Any]] = defaultdict(list)
    writers: dict[Any, list[Any]] = defaultdict(list)
    for op in ops:
        for earlier in (*(x.op for x in op.inputs), *op.control_inputs):
            followers[earlier].append(op)
        reads, writes = get_read_write_resource_inputs(op)
        for users, handles in ((readers, reads), (writers, writes)):
            for handle in handles:
                users[handle.name].append(op)
    for variable, writes in writers.items():
        for index, write in enumerate(writes):
            later = _reached([write], followers.__getitem__)
            for op in (*readers[variable], *writes[:index]):
                if op not in later:
                    write._add_control_input(op)
                    followers[op].append(write)


def _reached(start: list[Any], neighbours: Any) -> set[Any]:
    found, waiting = set(start), list(start)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def updates_by_rule(optimizer: Any, grads: Sequence[Any], params: Sequence[Any]) -> list[Any]:
    """A built-in class's step as calls of `K.update`, which wrappers replace to intercept them."""
    params = [engine.native(param) for param in params]
    optimizer._make_state(params)
    graph = tf.compat.v1.get_default_graph()
    count = len(graph.get_operations())
    apply_state = optimizer._prepare(params)
    # Nadam's `_prepare` advances its momentum schedule.
    found = [op for op in graph.get_operations()[count:] if op.type == "AssignVariableOp"]
    found.append(_current("update_add")(optimizer.iterations, 1))
    update = _current("update")
    for grad, param in zip(grads, params, strict=True):
        rule, coefficients, _, slots = optimizer._operands(param, apply_state)
        values = {name: tf.convert_to_tensor(slot) for name, slot in slots.items()}
        new, new_slots = rule(coefficients, *map(tf.convert_to_tensor, (param, grad)), values)
        found += [update(slots[name], value) for name, value in new_slots.items()]
        constraint = engine.owner(param).constraint
        found.append(update(param, constraint(new) if constraint else new))
    return found


def _current(name: str) -> Any:
    """The backend's function of this name, if the user has replaced it, and else ours."""
    functions = (getattr(module, name, None) for module in (keras.backend, tf.keras.backend))
    theirs = (f for f in functions if f and not is_keras3_module(f.__module__))
    return next(theirs, getattr(updates, name))

"""The learning phase: whether layers act as in training. Keras 3 has only the `training` flag."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from optcompat._graph.calls import call
from optcompat._graph.evaluation import passes_in_reach, resolved
from optcompat._graph.tensors import symbolic_in
from optcompat._keras.scopes import call_context
from optcompat._phase import state


@functools.cache
def fed_phase() -> Any:
    """The symbolic tensor that stands for the phase among the inputs of `K.function`."""
    return keras.Input(batch_shape=(), dtype="bool", name="keras_learning_phase")


def learning_phase() -> Any:
    if call_context() is not None:
        training = getattr(call_context(), "training", None)
    elif passes := passes_in_reach():
        training = passes[0].training
    elif state.fixed is None and state.graph_mode:
        return fed_phase()
    else:
        training = None
    training = state.fixed if training is None else training
    return training if tf.is_tensor(training) else int(bool(training))


def set_learning_phase(value: int) -> None:
    if value not in (0, 1):
        raise ValueError(f"The learning phase is 0 (test) or 1 (training), not {value!r}.")
    state.fixed = bool(value)


@contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    before = state.fixed
    set_learning_phase(value)
    try:
        yield
    finally:
        state.fixed = before


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    """`x` while training, else `alt`. Either may be a function of no arguments."""
    training = learning_phase() if training is None else training
    if training is fed_phase():
        choices = _value(x), _value(alt)
        phase = () if symbolic_in(resolved(choices)) else (training,)
        return call("K.in_train_phase", in_train_phase, (*choices, *phase), {})
    if tf.is_tensor(training):
        return tf.cond(tf.cast(training, "bool"), lambda: _value(x), lambda: _value(alt))
    return _value(x if training else alt)


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    return in_train_phase(alt, x, training)


def _value(x: Any) -> Any:
    return x() if callable(x) else x

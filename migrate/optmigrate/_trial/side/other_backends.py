"""Watches Keras 3's updates on JAX and torch, and gives it the random numbers of TensorFlow."""

from __future__ import annotations

import sys
import threading
from typing import Any

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import find, wrap, wrap_subclasses
from .recorder import Recorder

_thread = threading.local()


def install(recorder: Recorder) -> None:
    (keras,) = find("keras")[:1]
    _draw_as_tensorflow_does(keras)
    if "jax" in keras.backend.backend():
        recorder.wait_for_updates = sys.modules["jax"].effects_barrier

    def follow(optimizer: Any, variables: list[Any], *arrays: Any) -> list[Any]:
        keys = recorder.weights.keys_of(variables)
        return recorder.update(optimizer, keys, np.nan, np.nan, list(map(np.asarray, arrays)))

    def numbers(tensors: Any) -> list[Any]:
        return [np.array(keras.ops.convert_to_numpy(tensor)) for tensor in tensors]

    def eager(optimizer: Any, pairs: list[Any], step: Any) -> Any:
        gradients, variables = zip(*((g, v) for g, v in pairs if g is not None))
        given = [*numbers(variables), *numbers(gradients)]
        result = step()
        followed = follow(optimizer, [*variables], *given, *numbers(variables))
        for variable, value in zip(variables, followed):
            variable.assign(value)
        recorder.after_call("traced")
        return result

    @_outermost
    def apply(real: Any, optimizer: Any, grads: Any, trainable_variables: Any = None) -> Any:
        pairs = list(zip(grads, trainable_variables or optimizer._trainable_variables))
        return eager(optimizer, pairs, lambda: real(optimizer, grads, trainable_variables))

    @_outermost
    def apply_gradients(real: Any, optimizer: Any, pairs: Any, *args: Any, **kwargs: Any) -> Any:
        pairs = list(pairs)
        return eager(optimizer, pairs, lambda: real(optimizer, pairs, *args, **kwargs))

    @_outermost
    def stateless_apply(real: Any, optimizer: Any, state: Any, grads: Any, before: Any) -> Any:
        from_host = sys.modules["jax.experimental"].io_callback
        after, state = real(optimizer, state, grads, before)
        variables = list(optimizer._trainable_variables)
        shapes = [sys.modules["jax"].ShapeDtypeStruct(v.shape, v.dtype) for v in after]
        arrays = (*before, *grads, *after)
        return from_host(
            lambda *a: follow(optimizer, variables, *a), shapes, *arrays, ordered=True
        ), state

    def watch(cls: type) -> None:
        for around in (apply, apply_gradients, stateless_apply):
            wrap(cls, around.__name__, around)

    wrap_subclasses(keras.optimizers.Optimizer, watch)


def _outermost(around: Any) -> Any:
    """An optimizer that calls its base class or an inner optimizer still makes one step."""

    def once(real: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(_thread, "in_a_step", False):
            return real(*args, **kwargs)
        _thread.in_a_step = True
        try:
            return around(real, *args, **kwargs)
        finally:
            _thread.in_a_step = False

    once.__name__ = around.__name__
    return once


def _draw_as_tensorflow_does(keras: Any) -> None:
    """A draw depends only on its kind and size, so it is a constant even in a traced function."""

    def tensor(drawn: Any, dtype: Any = None) -> Any:
        return keras.ops.convert_to_tensor(drawn.numpy(), dtype or keras.config.floatx())

    def around_mean(draw: Any) -> Any:
        def around(
            real: Any,
            shape: Any,
            mean: Any = 0.0,
            stddev: Any = 1.0,
            dtype: Any = None,
            seed: Any = None,
        ) -> Any:
            return tensor(draw(tuple(shape)), dtype) * stddev + mean

        return around

    def uniform(
        real: Any,
        shape: Any,
        minval: Any = 0.0,
        maxval: Any = 1.0,
        dtype: Any = None,
        seed: Any = None,
    ) -> Any:
        return tensor(tf.random.uniform(tuple(shape)), dtype) * (maxval - minval) + minval

    def dropout(
        real: Any, inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None
    ) -> Any:
        shape = [a or b for a, b in zip(noise_shape or inputs.shape, inputs.shape)]
        if not all(isinstance(size, int) for size in shape):  # JAX is only working out shapes.
            return real(inputs, rate, noise_shape, seed)
        mask = tensor(tf.nn.dropout(tf.ones(shape), rate))
        return inputs * keras.ops.cast(mask, inputs.dtype)

    module = sys.modules[f"keras.src.backend.{keras.backend.backend()}.random"]
    wrap(module, "normal", around_mean(tf.random.normal))
    wrap(module, "truncated_normal", around_mean(tf.random.truncated_normal))
    wrap(module, "uniform", uniform)
    wrap(module, "dropout", dropout)

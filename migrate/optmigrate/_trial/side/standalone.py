"""Watches the optimizers of standalone Keras, which return their step as a list of graph ops.

TensorFlow runs those ops in any order, so a step may see the count or a weight that it has itself
just changed. Here each read comes before the writes, which is what the optimizers mean.
"""

from __future__ import annotations

import sys
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import is_library, wrap, wrap_subclasses
from .updates import Updates, dense, read


def install(updates: Updates) -> None:
    keras: Any = sys.modules.get("keras")
    base = getattr(getattr(keras, "optimizers", None), "Optimizer", None)
    if base is None or hasattr(base, "apply_gradients"):
        return
    # Reading a TF1 reference variable gives no copy, so a later write would change what was read.
    tf.compat.v1.enable_resource_variables()
    building: list[Any] = []

    def get_updates(real: Any, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if building or type(optimizer).__name__ == "TFOptimizer":
            return real(optimizer, *args, **kwargs)
        building.append(optimizer)
        try:
            step = _Step(keras.backend, optimizer, knows_rate=is_library(real.__module__))
            return step.build(lambda: real(optimizer, *args, **kwargs), updates)
        finally:
            building.pop()

    wrap_subclasses(base, lambda cls: wrap(cls, "get_updates", get_updates))


class _Step:
    def __init__(self, backend: Any, optimizer: Any, knows_rate: bool) -> None:
        self._backend, self._optimizer, self._knows_rate = backend, optimizer, knows_rate
        self._take_gradients, self._update_add = backend.gradients, backend.update_add
        self._variables: list[Any] = []
        self._gradients: list[Any] = []
        self._before: list[Any] = []
        self._increments: list[Any] = []

    def build(self, get_updates: Any, updates: Updates) -> list[Any]:
        hooks: dict[str, Any] = {
            "gradients": self._gated_gradients,
            "update_add": self._counting_later,
        }
        with mock.patch.multiple(self._backend, **hooks), updates.in_a_step():
            given = get_updates()
        ops = [op[0].assign(op[1]) if isinstance(op, tuple) else op for op in given]
        if self._variables:
            rate = self._rate()
            with tf.control_dependencies(ops):
                ops = updates.observe(
                    self._optimizer, self._variables, self._gradients, rate, self._before
                )
        with tf.control_dependencies(ops):
            return ops + [self._update_add(self._optimizer.iterations, n) for n in self._increments]

    def _gated_gradients(self, loss: Any, variables: Any) -> Any:
        gradients = self._take_gradients(loss, variables)
        if any(gradient is None for gradient in gradients):
            return gradients  # Keras is about to raise an error.
        before = read(variables)
        self._variables += variables
        self._before += before
        self._gradients += map(dense, gradients, variables)
        return tf.tuple(gradients, control_inputs=[loss, *before])

    def _counting_later(self, variable: Any, increment: Any) -> Any:
        if variable is not getattr(self._optimizer, "iterations", None):
            return self._update_add(variable, increment)
        self._increments.append(increment)
        return tf.no_op()

    def _rate(self) -> Any:
        optimizer = self._optimizer
        if not self._knows_rate:
            return tf.constant(np.nan)
        rate = tf.cast(optimizer.lr, tf.float32)
        if getattr(optimizer, "initial_decay", 0) > 0:
            rate = rate / (1 + optimizer.decay * tf.cast(optimizer.iterations, tf.float32))
        return tf.identity(rate)

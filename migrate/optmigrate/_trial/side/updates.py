"""Watches every optimizer's step, where it happens: eagerly, in a traced function or in a graph."""

from __future__ import annotations

import threading
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.core.ag_ctx import control_status_ctx
from tensorflow.python.autograph.impl.api import tf_convert
from tensorflow.python.client.session import BaseSession
from tensorflow.python.framework.ops import executing_eagerly_outside_functions
from tensorflow.python.ops import gradients_util

from ..._reference.portable.patching import calling_module, find, is_library, wrap, wrap_subclasses
from .ahead import rate_of
from .inference import Inference
from .recorder import Recorder
from .weights import native

_BASES = (
    "keras.optimizers.Optimizer",
    "keras.optimizers.legacy.Optimizer",
    "keras.optimizers.experimental.Optimizer",
    "tensorflow.compat.v1.train.Optimizer",
)


class Updates:
    def __init__(self, recorder: Recorder, inference: Inference) -> None:
        self._recorder, self._inference = recorder, inference
        self._thread = threading.local()
        self._losses: dict[int, Any] = {}

    def install(self) -> None:
        bases = {base for path in _BASES for base in find(path)}
        for base in bases:
            if hasattr(base, "apply_gradients"):
                wrap_subclasses(base, self._watch_class)
        wrap(tf.GradientTape, "gradient", self._on_tape_gradient)
        wrap(gradients_util, "_GradientsHelper", self._on_graph_gradient)
        function = type(tf.function(lambda: None))
        wrap(function, "__init__", self._without_xla)
        wrap(function, "__call__", self._after_function)
        wrap(BaseSession, "run", self._after_session)
        wrap(BaseSession._Callable, "__call__", self._after_session)

    def _watch_class(self, cls: type) -> None:
        wrap(cls, "apply_gradients", self._apply_gradients)
        wrap(cls, "apply", self._apply)

    # The loss of a step is what the variables' last gradients were taken of.

    def _on_tape_gradient(
        self, real: Any, tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any
    ) -> Any:
        self._remember(target, sources)
        return real(tape, target, sources, *args, **kwargs)

    def _on_graph_gradient(self, real: Any, ys: Any, xs: Any, *args: Any, **kwargs: Any) -> Any:
        self._remember(ys, xs)
        return real(ys, xs, *args, **kwargs)

    def _remember(self, loss: Any, sources: Any) -> None:
        for source in map(native, tf.nest.flatten(sources)):
            if isinstance(source, tf.Variable):
                self._losses[id(source)] = (loss, _current_graph())

    def _loss_of(self, variables: list[Any]) -> Any:
        """NaN where it is not known, or belongs to a traced function that has returned."""
        loss, made_in = self._losses.get(id(variables[0]), (None, None))
        graph = _current_graph()
        while graph is not made_in and graph is not None:
            graph = getattr(graph, "outer_graph", None)
        if loss is None or graph is not made_in or (made_in is None and _current_graph()):
            return tf.constant(np.nan)
        parts = [tf.cast(part, tf.float32) for part in tf.nest.flatten(loss) if part is not None]
        return tf.add_n([tf.reduce_sum(part) for part in parts])

    # The step

    def _apply_gradients(
        self, real: Any, optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        return self._step(real, optimizer, pairs, (pairs, *args), kwargs)

    def _apply(self, real: Any, optimizer: Any, grads: Any, *args: Any, **kwargs: Any) -> Any:
        variables = args[0] if args else kwargs.get("trainable_variables")
        if variables is None:
            variables = getattr(optimizer, "_trainable_variables", ())
        return self._step(real, optimizer, list(zip(grads, variables)), (grads, *args), kwargs)

    def _step(
        self, real: Any, optimizer: Any, pairs: list[Any], args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if not is_library(real.__module__):  # Our wrapper has kept AutoGraph from this method.
            real = tf_convert(real, control_status_ctx()) if _is_tracing() else real
        pairs = [(g, native(v)) for g, v in pairs if g is not None]
        # A loss scale passes the step on to its inner optimizer, with the true gradients.
        if self._is_in_a_step() or not pairs or "LossScale" in type(optimizer).__name__:
            return real(optimizer, *args, **kwargs)
        if tf.distribute.get_strategy().num_replicas_in_sync > 1:
            self._recorder.end("unsupported", "it trains on several replicas")
        gradients, variables = [g for g, _ in pairs], [v for _, v in pairs]
        if any(isinstance(gradient, tf.IndexedSlices) for gradient in gradients):
            self._recorder.fact("gradients", "sparse")
        with self.in_a_step():
            rate, before = rate_of(optimizer), read(variables)
            if executing_eagerly_outside_functions():
                result = real(optimizer, *args, **kwargs)
                self.observe(optimizer, variables, gradients, rate, before)
            else:  # A TF1 graph runs its ops in any order, unless it is told one.
                gradients = list(map(dense, gradients, variables))
                with tf.control_dependencies([rate, self._loss_of(variables), *before, *gradients]):
                    result = real(optimizer, *args, **kwargs)
                with tf.control_dependencies([result]):
                    result = tf.group(self.observe(optimizer, variables, gradients, rate, before))
        if tf.executing_eagerly():
            self._recorder.after_call("eager")
        return result

    def observe(
        self, optimizer: Any, variables: list[Any], gradients: list[Any], rate: Any, before: Any
    ) -> list[Any]:
        """The ops that hand a finished step to the recorder, and assign what it returns."""
        keys = self._recorder.weights.keys_of(variables)

        def record(loss: Any, rate: Any, *arrays: Any) -> list[Any]:
            return self._recorder.update(optimizer, keys, loss, rate, list(map(np.asarray, arrays)))

        inputs = [self._loss_of(variables), rate, *before]
        inputs += [*map(dense, gradients, variables), *read(variables)]
        values = tf.numpy_function(record, inputs, [v.dtype.base_dtype for v in variables])
        return [v.assign(value) for v, value in zip(variables, tf.nest.flatten(values))]

    @contextmanager
    def in_a_step(self) -> Iterator[None]:
        """An optimizer that calls its base class or an inner optimizer still makes one step."""
        before, self._thread.in_a_step = self._is_in_a_step(), True
        try:
            yield
        finally:
            self._thread.in_a_step = before

    def _is_in_a_step(self) -> bool:
        return getattr(self._thread, "in_a_step", False)

    # Around the step

    def _without_xla(self, real: Any, *args: Any, **kwargs: Any) -> None:
        """XLA cannot compile a call to the recorder. An optimizer's own functions hold none."""
        if not self._is_in_a_step() and not calling_module().startswith("optcompat._tensorflow"):
            kwargs.pop("jit_compile", None)
            kwargs.pop("experimental_compile", None)
        real(*args, **kwargs)

    def _after_function(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(*args, **kwargs)
        if tf.executing_eagerly() and not self._is_in_a_step():
            has_trained = self._recorder.after_call("traced")
            if not (has_trained or self._recorder.activity):
                self._inference.note("the traced function", result, is_traced=True)
        return result

    def _after_session(self, real: Any, runner: Any, *args: Any, **kwargs: Any) -> Any:
        result = real(runner, *args, **kwargs)
        session = runner if isinstance(runner, BaseSession) else runner._session
        self._recorder.after_call("traced", session)
        return result


def _current_graph() -> Any:
    return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()


def _is_tracing() -> bool:
    return executing_eagerly_outside_functions() and not tf.executing_eagerly()


def read(variables: list[Any]) -> list[Any]:
    return [variable.read_value() for variable in variables]


def dense(gradient: Any, variable: Any) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, variable.shape[0])
    return tf.convert_to_tensor(gradient)

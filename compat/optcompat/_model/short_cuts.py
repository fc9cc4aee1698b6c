"""Short ways for the calls that an agent makes many times a second, on TensorFlow.

Each is taken only where nothing that it passes over could act.
"""

from collections import Counter
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optcompat._hooks.hook import Stock
from optcompat._keras import get_keras_mask, in_stateless_scope

_OPS = {keras.activations.linear: lambda x: x, keras.activations.relu: tf.nn.relu}
_OPS[keras.activations.tanh] = tf.tanh
_DENSE_CALL = keras.layers.Dense.call
_SLOW_CALLS_FIRST = 3
"""A program that predicts only a few times would not gain back the cost of another trace."""
_KEY = "_short_predictions"


def call_dense(stock: Stock, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Keras's own `__call__` and `ops` cost many times what a small product does."""
    own = vars(layer)
    x = args[0] if len(args) == 1 and type(args[0]).__name__ == "EagerTensor" else None
    kernel: Any = getattr(own.get("_kernel"), "_value", None)
    is_plain = (
        x is not None
        and type(layer) is keras.layers.Dense
        and type(kernel).__name__ == "ResourceVariable"
        and layer.dtype_policy.name == "float32"
        and x.dtype is tf.float32
        and len(x.shape) == 2
        and x.shape[1] == kernel.shape[0]
        and kwargs.keys() <= {"training"}
        and not (own.get("activity_regularizer") or own.get("lora_enabled") or "call" in own)
        and type(layer).call is _DENSE_CALL
        and tf.executing_eagerly()
        and not in_stateless_scope()
        and get_keras_mask(x) is None
    )
    if not is_plain:
        return stock(layer, *args, **kwargs)
    y = tf.raw_ops.MatMul(a=x, b=kernel)
    if layer.bias is not None:
        y = tf.raw_ops.BiasAdd(value=y, bias=layer.bias._value)
    return _OPS.get(layer.activation, layer.activation)(y)


class _Predictions:
    """One model's traces of `predict_step`. They last as long as its `predict_function`."""

    def __init__(self, predict_function: Any) -> None:
        self.predict_function = predict_function
        self.slow_calls: Counter[Any] = Counter()
        self.traces: dict[Any, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[None]]:
        return _Predictions, (None,)


def predict(is_quiet: bool, stock: Stock, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """One small array needs no batches and, without a progress bar, no callbacks."""
    x: Any = args[0] if len(args) == 1 else kwargs.get("x")
    is_array = type(x) is np.ndarray and kwargs.keys() <= {"x", "batch_size", "verbose"}
    rows = len(x) if is_array and np.ndim(x) else 0
    if not 0 < rows <= (kwargs.get("batch_size") or 32) or kwargs.get("verbose", not is_quiet):
        return stock(model, *args, **kwargs)
    known, form = vars(model).get(_KEY), (x.shape, x.dtype)
    if known is None or known.predict_function is not model.predict_function:
        known = vars(model)[_KEY] = _Predictions(model.predict_function)
    if trace := known.traces.get(form):
        given = tf.constant(x.astype(trace.inputs[0].dtype.as_numpy_dtype, copy=False))
        return trace._call_flat([given], trace.captured_inputs).numpy()
    result = stock(model, *args, **kwargs)
    known.slow_calls[form] += 1
    if known.slow_calls[form] == _SLOW_CALLS_FIRST and _takes_it_as_it_is(model, x, result):
        spec = tf.TensorSpec(x.shape, model.inputs[0].dtype)
        trace = tf.function(lambda batch: model.predict_step((batch,))).get_concrete_function(spec)
        known.traces[form] = trace if isinstance(trace.structured_outputs, tf.Tensor) else None
    return result


def _takes_it_as_it_is(model: Any, x: Any, result: Any) -> bool:
    inputs: Any = getattr(model, "inputs", None) or ()
    return (
        type(result) is np.ndarray
        and len(inputs) == 1
        and len(inputs[0].shape) == x.ndim
        and x.dtype.kind in "fiu"
        and not (inputs[0].sparse or inputs[0].ragged or model.run_eagerly or model.jit_compile)
        and model.distribute_strategy is tf.distribute.get_strategy()
        and not tf.distribute.has_strategy()
    )

"""Any function, applied to symbolic tensors."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf

from optcompat._backend import engine
from optcompat._graph.evaluation import resolved
from optcompat._graph.tensors import replace_symbolic, symbolic_in
from optcompat._keras import in_symbolic_scope
from optcompat._layers.function_call import FunctionCall

_ONLY_LOOKS = re.compile(r"_.*|is_.*|.*_(value|shape|dtype)|dtype|ndim|count_params|result_type")


def call(name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call it now if the tensors have values, else make it a layer.

    `name` is what a saved model calls the function, such as `tf.concat` or `K.mean`.
    """
    args, kwargs = resolved((tuple(args), kwargs))
    if not symbolic_in((args, kwargs)):
        return function(*args, **kwargs)
    inputs: list[Any] = []

    def mark(tensor: Any) -> dict[str, int]:
        inputs.append(tensor)
        return {FunctionCall.MARK: len(inputs) - 1}

    kwargs = {key: value for key, value in kwargs.items() if key != "name"}
    return FunctionCall(name, replace_symbolic((args, kwargs), mark), function)(inputs)


def accepting_symbolic(functions: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `keras.backend`'s functions that compute, made to take symbolic tensors too."""
    return {
        name: _accepts_symbolic(function)
        for name, function in functions.items()
        if not _ONLY_LOOKS.fullmatch(name) and not function.__module__.startswith(__package__)
    }


def _accepts_symbolic(function: Callable[..., Any]) -> Callable[..., Any]:
    if getattr(function, "accepts_symbolic", False):
        return function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if symbolic_in(args) or symbolic_in(kwargs):
            return call(f"K.{function.__name__}", function, args, kwargs)
        return function(*args, **kwargs)

    wrapper.accepts_symbolic = True  # type: ignore[attr-defined]
    return tf.autograph.experimental.do_not_convert(wrapper)


class _Gradients(keras.Operation):
    def call(self, ys: Any, xs: list[Any], grad_ys: Any) -> list[Any]:
        return gradients(ys, xs, grad_ys)

    def compute_output_spec(self, ys: Any, xs: list[Any], grad_ys: Any) -> list[Any]:
        return [keras.KerasTensor(tuple(x.shape), x.dtype) for x in xs]


_tf_gradients = tf.gradients


def gradients(ys: Any, xs: Any, grad_ys: Any = None) -> list[Any]:
    """`tf.gradients`, also of symbolic tensors and with respect to them."""
    xs = [engine.native(x) for x in keras.tree.flatten(xs)]
    ys, xs, grad_ys = resolved((ys, xs, grad_ys))
    if in_symbolic_scope():  # Only shapes are asked for, and the inputs are unrelated stand-ins.
        return [tf.zeros_like(x) for x in xs]
    if symbolic_in((ys, xs, grad_ys)):
        return _Gradients()(ys, xs, grad_ys)
    found = _tf_gradients(ys, xs, grad_ys)
    return [tf.convert_to_tensor(g) if isinstance(g, tf.IndexedSlices) else g for g in found]

"""Tensors that were computed outside any model, computed again in every step that uses them.

In TensorFlow 1, `K.transpose(kernel)` or `K.random_normal(shape)` was a formula. It followed the
variable, passed gradients on to it, and drew new numbers at each step. Run eagerly it is a
constant. So each eager result that depends on a variable or on chance notes the call that made it,
and a traced function that captures such a tensor gets that call again in its place.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    BaseResourceVariable,
    FallbackException,
    OwnedIterator,
    op_def_registry,
    pywrap_tfe,
)
from optcompat._keras.scopes import call_context
from optcompat._phase import state

_RANDOM = {"RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"}
_PYTHON_NAMES = {"squeeze_dims": "axis"}  # The one attribute that `tf.raw_ops` calls otherwise.
_FuncGraph = tf.__internal__.FuncGraph
_EagerTensor = tf.__internal__.EagerTensor
_slow_path = threading.local()


def has_formula(value: Any) -> bool:
    return type(value) is _EagerTensor and hasattr(value, "formula")


def _varies(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_varies, value))
    return has_formula(value) or isinstance(value, BaseResourceVariable | keras.Variable)


@functools.cache
def _input_names(op: str) -> list[str] | None:
    """None for an op that must not be repeated."""
    definition = op_def_registry.get(op)
    if not hasattr(tf.raw_ops, op) or (definition.is_stateful and op not in _RANDOM):
        return None
    return list(inspect.signature(getattr(tf.raw_ops, op)).parameters)[: len(definition.input_arg)]


def _noted(result: Any, formula: Callable[[], Any]) -> Any:
    for index, tensor in enumerate(tf.nest.flatten(result)):
        if type(tensor) is _EagerTensor:
            tensor.formula = formula, index
    return result


def _refuse_iterator() -> None:
    raise UnsupportedError(
        "A step depends on an iterator's `get_next()`, which would give it the same batch every "
        "time. Pass the `tf.data.Dataset` to `fit`, and use a plain `Input`."
    )


def record(patches: Patches) -> None:
    """Switch to graph mode's rules until `patches` is undone."""
    execute, capture = pywrap_tfe.TFE_Py_FastPathExecute, _FuncGraph.capture

    def execute_and_note(context: Any, op: str, name: str | None, *args: Any) -> Any:
        """Every eager op comes here, with its inputs and then its attributes' names and values."""
        if not (op in _RANDOM or any(map(_varies, args))) or (names := _input_names(op)) is None:
            return execute(context, op, name, *args)
        if vars(_slow_path).pop("is_next", False):
            raise FallbackException
        attributes = args[len(names) :]
        renamed = [_PYTHON_NAMES.get(attribute, attribute) for attribute in attributes[::2]]
        keywords = [*names, *renamed], [*args[: len(names)], *attributes[1::2]]
        formula = functools.partial(getattr(tf.raw_ops, op), **dict(zip(*keywords, strict=True)))
        try:
            return _noted(execute(context, op, name, *args), formula)
        except FallbackException:  # TensorFlow converts unusual arguments in Python.
            _slow_path.is_next = True
            return _noted(formula(), formula)

    def capture_formula(graph: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if not has_formula(tensor):
            return capture(graph, tensor, *args, **kwargs)
        formula, index = tensor.formula
        results = graph.formula_results = getattr(graph, "formula_results", {})
        if formula not in results:
            with graph.as_default():
                results[formula] = tf.nest.flatten(formula())
        return results[formula][index]

    def noting(read: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(read)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return _noted(read(*args, **kwargs), functools.partial(read, *args, **kwargs))

        return wrapper

    def cond(stock: Stock, pred: Any, *args: Any, **kwargs: Any) -> Any:
        """Run eagerly it is Python's `if`, and no op."""
        result = stock(pred, *args, **kwargs)
        if not (tf.executing_eagerly() and _varies(pred)) or call_context() is not None:
            return result
        copies = tf.nest.map_structure(lambda x: x if x is None else tf.identity(x), result)
        return _noted(copies, functools.partial(stock, pred, *args, **kwargs))

    @patches.wrap(OwnedIterator, "get_next")
    def get_next(stock: Stock, iterator: Any) -> Any:
        return _noted(stock(iterator), _refuse_iterator)

    for module in (tf, tf.compat.v1):
        patches.wrap(module, "cond")(cond)
    reads = ("_read_variable_op", "sparse_read")
    patches.replace(
        BaseResourceVariable, **{n: noting(getattr(BaseResourceVariable, n)) for n in reads}
    )
    patches.replace(pywrap_tfe, TFE_Py_FastPathExecute=execute_and_note)
    patches.replace(_FuncGraph, capture=capture_formula)
    patches.set(state, graph_mode=True)

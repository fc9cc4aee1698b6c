"""TensorFlow functions in terms of `keras.ops`, under TensorFlow's names for their arguments.

A function here raises `NotStock` where it would not compute the same. One with fewer parameters
than TensorFlow's is simply not chosen for a call that uses the others.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import keras
import numpy as np
from keras import ops


class NotStock(Exception):
    pass


def is_tensor(value: Any) -> bool:
    return isinstance(value, keras.KerasTensor)


def _like(value: Any, *others: Any) -> Any:
    """TensorFlow gives a constant the dtype of the tensor beside it."""
    if not isinstance(value, list | tuple):
        return value
    if any(map(is_tensor, keras.tree.flatten(value))):
        raise NotStock
    return np.array(value, next(other.dtype for other in others if is_tensor(other)))


def _static(*values: Any) -> None:
    if any(map(is_tensor, keras.tree.flatten(values))):
        raise NotStock


def _axis(axis: Any) -> Any:
    _static(axis)
    return tuple(axis) if isinstance(axis, list) else axis


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(x)


def _binary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: function(_like(x, y), _like(y, x))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduced(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
        if "int" in input_tensor.dtype and function is ops.mean:
            raise NotStock  # TensorFlow rounds it down.
        return function(input_tensor, axis=_axis(axis), keepdims=keepdims)

    return reduced


def _position(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis=0, output_type="int64": ops.cast(function(x, _axis(axis)), output_type)


def _reshape(tensor: Any, shape: Any) -> Any:
    if is_tensor(shape) or not is_tensor(tensor):
        raise NotStock
    sizes = [-1 if is_tensor(size) else size for size in shape]
    if sizes.count(-1) > 1:
        raise NotStock
    return ops.reshape(tensor, tuple(sizes))


def _gather(params: Any, indices: Any, *, axis: int = 0, batch_dims: int = 0) -> Any:
    if batch_dims or not is_tensor(params):
        raise NotStock
    return ops.take(params, indices if is_tensor(indices) else np.array(indices, "int32"), axis)


def _getitem(tensor: Any, slice_spec: tuple[Any, ...]) -> Any:
    if not is_tensor(tensor):
        raise NotStock
    return ops.get_item(tensor, slice_spec)


def _matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Any:
    def prepared(x: Any, flip: bool) -> Any:
        x = _like(x, a, b)
        if "complex" in str(x.dtype):
            raise NotStock
        return (ops if is_tensor(x) else np).swapaxes(x, -1, -2) if flip else x

    return ops.matmul(prepared(a, transpose_a or adjoint_a), prepared(b, transpose_b or adjoint_b))


def _split(value: Any, num_or_size_splits: Any, axis: int = 0, num: int | None = None) -> Any:
    _static(num_or_size_splits, axis)
    if isinstance(num_or_size_splits, int):
        return ops.split(value, num_or_size_splits, axis)
    sizes = list(num_or_size_splits)
    if -1 in sizes[:-1]:
        raise NotStock
    return ops.split(value, np.cumsum(sizes[:-1]).tolist(), axis)


def _pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: float = 0) -> Any:
    _static(paddings)
    if constant_values:
        raise NotStock
    return ops.pad(tensor, [tuple(pair) for pair in paddings], mode.lower())


def _l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Any:
    squares = ops.sum(ops.square(x), _axis(axis), keepdims=True)
    return x * ops.rsqrt(ops.maximum(squares, epsilon))


def _bias_add(value: Any, bias: Any, data_format: str = "NHWC") -> Any:
    if not data_format.endswith("C"):
        raise NotStock
    return ops.add(value, _like(bias, value))


def _clip(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    if not all(isinstance(limit, int | float) for limit in (clip_value_min, clip_value_max)):
        raise NotStock
    return ops.clip(t, clip_value_min, clip_value_max)


def _joined(function: Callable[..., Any]) -> Callable[..., Any]:
    def join(values: Any, axis: int = 0) -> Any:
        if not all(map(is_tensor, values)):
            raise NotStock
        return function(list(values), _axis(axis))

    return join


def _tile(x: Any, multiples: Any) -> Any:
    _static(multiples)
    return ops.tile(x, tuple(multiples))


_SAME_NAME = """abs ceil cos cosh elu erf exp expm1 floor log log1p log_sigmoid logical_not negative
    reciprocal relu relu6 round rsqrt selu sigmoid sign silu sin sinh softplus softsign sqrt square
    stop_gradient tan tanh ones_like zeros_like"""
_SAME_NAME_BINARY = """add subtract multiply divide divide_no_nan maximum minimum equal not_equal
    greater greater_equal less less_equal logical_and logical_or"""

STOCK: dict[str, Callable[..., Any]] = {
    **{name: _unary(getattr(ops, name)) for name in _SAME_NAME.split()},
    **{name: _binary(getattr(ops, name)) for name in _SAME_NAME_BINARY.split()},
    **{name: _unary(getattr(ops, f"arc{name[1:]}")) for name in ("acos", "asin", "atan")},
    **{
        f"reduce_{name}": _reduction(getattr(ops, name))
        for name in ("sum", "mean", "max", "min", "prod", "std", "any", "all", "logsumexp")
    },
    "reduce_variance": _reduction(ops.var),
    "argmax": _position(ops.argmax),
    "argmin": _position(ops.argmin),
    "identity": _unary(ops.copy),
    "convert_to_tensor": lambda x, dtype=None: ops.cast(x, dtype) if dtype else x,
    "swish": _unary(ops.silu),
    "truediv": _binary(ops.divide),
    "realdiv": _binary(ops.divide),
    "pow": _binary(ops.power),
    "floordiv": _binary(ops.floor_divide),
    "floor_div": _binary(ops.floor_divide),
    "floormod": _binary(ops.mod),
    "squared_difference": _binary(lambda x, y: ops.square(ops.subtract(x, y))),
    "eq": lambda x, other: ops.equal(x, _like(other, x)),
    "ne": lambda x, other: ops.not_equal(x, _like(other, x)),
    "add_n": lambda inputs: reduce(ops.add, inputs),
    "bias_add": _bias_add,
    "cast": lambda x, dtype: ops.cast(x, dtype),
    "clip_by_value": _clip,
    "concat": _joined(ops.concatenate),
    "stack": _joined(ops.stack),
    "unstack": lambda value, num=None, axis=0: ops.unstack(value, num, axis),
    "expand_dims": lambda x, axis: ops.expand_dims(x, _axis(np.ravel(axis).item())),
    "gather": _gather,
    "gelu": lambda x, approximate=False: ops.gelu(x, approximate),
    "getitem": _getitem,
    "l2_normalize": _l2_normalize,
    "leaky_relu": lambda x, alpha=0.2: ops.leaky_relu(x, alpha),
    "log_softmax": lambda x, axis=-1: ops.log_softmax(x, axis),
    "softmax": lambda x, axis=-1: ops.softmax(x, axis),
    "matmul": _matmul,
    "pad": _pad,
    "reshape": _reshape,
    "split": _split,
    "squeeze": lambda x, axis=None: ops.squeeze(x, _axis(axis) if axis != [] else None),
    "tile": _tile,
    "transpose": lambda x, perm=None: ops.transpose(x, _axis(perm)),
    "where": lambda condition, x, y: ops.where(condition, _like(x, y), _like(y, x)),
}

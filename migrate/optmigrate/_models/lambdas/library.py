"""All that followed bytecode can reach: arithmetic, `tf`, the Keras backend, the user's objects."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from optcatalog.api.releases import interface
from optcatalog.traits import Trait
from optmigrate._models.context import Context
from optmigrate._models.lambdas.marshalled import Unreadable
from optmigrate._models.op_layers.dispatch import Vector, call_function
from optmigrate._models.op_layers.stock import is_tensor


@dataclass(frozen=True)
class Name:
    """A dotted name below `tf`, `K` or `np`, which is never looked up in the real module."""

    path: str


_MODULES = {
    "tensorflow": "tf",
    "ktf": "tf",
    "numpy": "np",
    "math": "np",
    "backend": "K",
    "keras.backend": "K",
    "tf.keras": "keras",
    "tensorflow.keras": "keras",
    "tensorflow.keras.backend": "K",
    "K.tf": "tf",
    **{name: name for name in ("tf", "K", "np", "keras")},
}
_CONSTANTS = {
    "np.pi": math.pi,
    "np.newaxis": None,
    "tf.newaxis": None,
    **{f"tf.{name}": name for name in ("bool", "float16", "float32", "float64", "int32", "int64")},
}
_PYTHON2_GLOBALS = {"True": True, "False": False, "None": None, "Ellipsis": Ellipsis}
_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "+": (operator.add, "math.add"),
    "-": (operator.sub, "math.subtract"),
    "*": (operator.mul, "math.multiply"),
    "/": (operator.truediv, "math.truediv"),
    "//": (operator.floordiv, "math.floordiv"),
    "%": (operator.mod, "math.floormod"),
    "**": (math.pow, "math.pow"),
    "@": (operator.matmul, "linalg.matmul"),
    "<": (operator.lt, "math.less"),
    "<=": (operator.le, "math.less_equal"),
    ">": (operator.gt, "math.greater"),
    ">=": (operator.ge, "math.greater_equal"),
}


def _tf(function: str, *args: Any, **kwargs: Any) -> Any:
    return call_function(function, list(args), kwargs)


def _forward(name: str, function: str, count: int) -> Callable[..., Any]:
    """A backend function whose first `count` parameters are a TensorFlow function's, in order."""

    def forwarded(*args: Any, **kwargs: Any) -> Any:
        old = interface("tf2.10").signature(f"keras.backend.{name}")
        assert old is not None
        names = old.positional[:count]
        given = {**old.defaults, **dict(zip(names, args, strict=False)), **kwargs}
        if len(args) > count or not kwargs.keys() <= set(names) <= given.keys():
            raise Unreadable(f"it passes unusual options for `tf.{function}`")
        return _tf(function, *(given[parameter] for parameter in names))

    return forwarded


# Backend functions -> the TensorFlow function, where `{}` is the same name, and what it is given.
_FORWARDED = {
    "abs cos exp log round sigmoid sign sin softplus square tanh": ("math.{}", 1),
    "argmax equal greater l2_normalize less maximum minimum not_equal pow": ("math.{}", 2),
    "max mean min prod std sum": ("math.reduce_{}", 3),
    "ones_like shape stop_gradient zeros_like": ("{}", 1),
    "cast expand_dims one_hot reshape squeeze stack tile": ("{}", 2),
    "clip": ("clip_by_value", 3),
    "concatenate": ("concat", 2),
    "permute_dimensions": ("transpose", 2),
    "random_normal": ("random.normal", 3),
    "relu": ("nn.relu", 1),
    "softmax": ("nn.softmax", 2),
    "var": ("math.reduce_variance", 3),
}
_BACKEND: dict[str, Callable[..., Any]] = {
    **{
        name: _forward(name, function.format(name), count)
        for names, (function, count) in _FORWARDED.items()
        for name in names.split()
    },
    "epsilon": keras.config.epsilon,
    "floatx": keras.config.floatx,
    "int_shape": lambda x: tuple(x.shape),
    "sqrt": lambda x: _tf("math.sqrt", _tf("math.maximum", x, 0.0)),
}


def module(name: str) -> Name:
    if name not in _MODULES:
        raise Unreadable(f"it uses `{name}`, which the file does not hold")
    return Name(_MODULES[name])


def global_value(name: str, context: Context) -> Any:
    if name in _PYTHON2_GLOBALS:
        return _PYTHON2_GLOBALS[name]
    if name in context.custom_objects and name not in _MODULES:
        return context.custom_objects[name]
    return module(name)


def attribute(owner: Any, name: str) -> Any:
    if is_tensor(owner) and name == "shape":
        return tuple(owner.shape)
    if not isinstance(owner, Name):
        raise Unreadable(f"it uses the attribute `{name}`")
    path = f"{owner.path}.{name}"
    return _CONSTANTS[path] if path in _CONSTANTS else Name(_MODULES.get(path, path))


def items(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple | Vector):
        raise Unreadable("it unpacks a tensor")
    return list(value.items if isinstance(value, Vector) else value)


def subscript(value: Any, index: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return value[index]
    spec = index if isinstance(index, tuple) else (index,)
    return _tf("__operators__.getitem", value, slice_spec=spec)


def operate(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "/2":  # Python 2 rounded the quotient of two integers down.
        symbol = "//" if isinstance(left, int) and isinstance(right, int) else "/"
    # `==` compared tensors by identity in TensorFlow 1 and by value in 2.
    if symbol not in _OPERATORS:
        raise Unreadable("it uses `==`, `!=` or a bitwise operator")
    on_numbers, function = _OPERATORS[symbol]
    numbers = isinstance(left, int | float) and isinstance(right, int | float)
    if numbers or (symbol == "+" and isinstance(left, list | tuple) and type(left) is type(right)):
        return on_numbers(left, right)
    return _tf(function, left, right)


def call(function: Any, args: list[Any], kwargs: dict[str, Any], context: Context) -> Any:
    if any(function is value for value in context.custom_objects.values()):
        return function(*args, **kwargs)
    package, _, name = (function.path if isinstance(function, Name) else "").partition(".")
    if package == "tf":
        # Standalone Keras ran on TensorFlow 1, whose image functions have other defaults.
        old = context.has(Trait.BILINEAR_FROM_CORNER) and name.startswith("image.")
        return _tf(f"compat.v1.{name}" if old else name, *args, **kwargs)
    if package == "K" and name in _BACKEND:
        return _BACKEND[name](*args, **kwargs)
    raise Unreadable(f"it calls `{package}.{name}`")

"""OptimizerV2's way: `_resource_apply_dense` and the other hooks of the base class."""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import keras

from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core.optimizer import Optimizer
from optcompat._core.subclasses import Protocol, foreign_members, names_in, replace_bases
from optcompat._errors import UnsupportedError

_TENSORFLOW_ONLY = {"base_dtype", "_use_locking"}


def give_native_variables(cls: type) -> None:
    """Make the class's own public methods receive `tf.Variable`s where callers pass Keras's."""
    if not ON_TENSORFLOW:
        return
    for name, member in foreign_members(cls).items():
        public = isinstance(member, FunctionType) and not name.startswith("_")
        if public and name != "update_step" and not hasattr(member, "unwraps"):
            setattr(cls, name, _unwrapping(member))


def _unwrapping(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(self, *_unwrapped(args), **_unwrapped(kwargs))

    wrapper.unwraps = True  # type: ignore[attr-defined]
    return wrapper


def _unwrapped(value: Any) -> Any:
    """The value itself, unless it holds Keras variables."""
    if isinstance(value, zip) or inspect.isgenerator(value):
        value = list(value)
    if isinstance(value, list) or type(value) is tuple:
        items = [_unwrapped(item) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return items if isinstance(value, list) else tuple(items)
    if type(value) is dict:
        entries = {name: _unwrapped(item) for name, item in value.items()}
        return value if all(entries[name] is value[name] for name in value) else entries
    return engine.native(value)


def check_backend(cls: type) -> None:
    if not ON_TENSORFLOW and (method := next(_methods_on_tensorflow(cls), None)):
        raise UnsupportedError(
            f"{cls.__name__}.{method} is written on TensorFlow ops, and Keras is running on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or write it on `keras.ops`."
        )


def _methods_on_tensorflow(cls: type) -> Iterator[str]:
    for name, member in foreign_members(cls).items():
        if isinstance(member, FunctionType) and name not in ("__init__", "get_config"):
            function = inspect.unwrap(member)
            names = set(names_in(function.__code__))
            reachable = [function.__globals__.get(used) for used in names]
            reachable += inspect.getclosurevars(function).nonlocals.values()
            if names & _TENSORFLOW_ONLY or any(map(_is_tensorflow, reachable)):
                yield name


def _is_tensorflow(value: Any) -> bool:
    origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return isinstance(origin, str) and origin.partition(".")[0] == "tensorflow"


def _adapt(cls: Any) -> None:
    # Under `install("tf2.15")`, `keras.optimizers.Optimizer` is the base of that era.
    replace_bases(cls, lambda base: Optimizer if base.__name__ == "Optimizer" else base)
    give_native_variables(cls)


PROTOCOL = Protocol(lambda cls: True, _adapt, check_backend)

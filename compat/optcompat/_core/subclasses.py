"""Meeting subclasses halfway, and refusing those whose code Keras 3 would never call."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

import keras

from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._errors import UnsupportedError

_UPDATE_HOOKS = ("_resource_apply_dense", "_resource_apply_sparse", "apply_gradients")
_TENSORFLOW_ONLY = {"base_dtype", "_use_locking"}


def _foreign_members(cls: type) -> dict[str, Any]:
    """What the class has that neither optcompat nor its own bases define."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.partition(".")[0] in ("optcompat", "keras", "tensorflow", "builtins"):
            for name in vars(base):
                members.pop(name, None)
        else:
            members.update(vars(base))
    return members


def overrides(cls: type, *names: str) -> list[str]:
    members = _foreign_members(cls)
    return [name for name in names if name in members]


def _updates_in_update_step(cls: type) -> bool:
    return bool(overrides(cls, "update_step", "_backend_update_step")) and not overrides(
        cls, "_resource_apply_dense"
    )


def is_written_for_keras3(cls: Any) -> bool:
    """The `update_step` of tf.keras 2.11 to 2.15 had one argument less: it was given no rate."""
    return _updates_in_update_step(cls) and len(inspect.signature(cls.update_step).parameters) != 3


def give_native_variables(cls: type) -> None:
    """Make the class's own public methods receive `tf.Variable`s where callers pass Keras's."""
    if not ON_TENSORFLOW:
        return
    for name, member in _foreign_members(cls).items():
        public = isinstance(member, FunctionType) and not name.startswith("_")
        if public and name not in ("build", "update_step") and not hasattr(member, "unwraps"):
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


def refuse_unsupported(cls: type) -> None:
    name = cls.__name__
    if overrides(cls, "get_updates") and not overrides(cls, *_UPDATE_HOOKS):
        raise UnsupportedError(
            f"{name} puts its update in `get_updates`, which needs TF1 graphs and is not "
            "supported. Move the update to `_create_slots` and `_resource_apply_dense`."
        )
    if _updates_in_update_step(cls):
        raise UnsupportedError(
            f"{name} puts its update in `update_step`, which optcompat never calls. Derive it "
            "from Keras 3's Optimizer, with `update_step(self, gradient, variable, "
            "learning_rate)`, or move the update to `_resource_apply_dense`."
        )
    if not ON_TENSORFLOW and (method := next(_methods_on_tensorflow(cls), None)):
        raise UnsupportedError(
            f"{name}.{method} is written on TensorFlow ops, and Keras is running on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow, or write it on `keras.ops`."
        )


def _methods_on_tensorflow(cls: type) -> Iterator[str]:
    for name, member in _foreign_members(cls).items():
        if isinstance(member, FunctionType) and name not in ("__init__", "get_config"):
            function = inspect.unwrap(member)
            names = set(_names(function.__code__))
            reachable = [function.__globals__.get(used) for used in names]
            reachable += inspect.getclosurevars(function).nonlocals.values()
            if names & _TENSORFLOW_ONLY or any(map(_is_tensorflow, reachable)):
                yield name


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_tensorflow(value: Any) -> bool:
    origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    return isinstance(origin, str) and origin.partition(".")[0] == "tensorflow"


def report_uncalled_get_gradients(optimizer: Any, *, was_called: bool) -> None:
    """`was_called` says whether the release that the code was written for did call it."""
    text = (
        f"The `get_gradients` given to {type(optimizer).__name__} is never called: only TF1 "
        "graph mode called it, and TensorFlow 2's fit() did not. To change gradients, pass "
        "`gradient_transformers=[...]` or override `_transform_gradients`."
    )
    if was_called:
        raise UnsupportedError(text)
    warnings.warn(text, stacklevel=4)


def skipped_by_fit(cls: type) -> list[str]:
    """Keras 3's `fit()` takes gradients itself, where Keras 2's went through `minimize`."""
    skipped = overrides(cls, "_compute_gradients", "_get_gradients")
    if not overrides(cls, "apply_gradients"):
        skipped += overrides(cls, "minimize")
    return skipped


def check_trainable_by_fit(cls: type) -> None:
    if skipped := skipped_by_fit(cls):
        raise UnsupportedError(
            f"{cls.__name__} overrides `{skipped[0]}`, which Keras 3's fit() does not call. Use "
            "`optcompat.install()` or `optmigrate run`, or write a `train_step` that calls "
            "`optimizer.minimize(loss, variables, tape=tape)`."
        )

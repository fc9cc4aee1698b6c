"""Wrapping Keras's and TensorFlow's functions, and telling the program's calls from theirs."""

from __future__ import annotations

import functools
import inspect
import sys
from contextlib import contextmanager
from types import FrameType
from typing import Any, Callable, Iterator
from unittest import mock

_OURS = __name__.partition(".")[0]
LIBRARIES = frozenset(
    ("keras", "tf_keras", "keras_preprocessing", "tensorflow", "tensorflow_core")
) | {"optcompat", "optmigrate", _OURS}

_wrappers: dict[int, Any] = {}


def is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def frames() -> Iterator[FrameType]:
    """The callers, the nearest first, without the modules that `start.py` loaded."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if (frame.f_globals.get("__name__") or "").partition(".")[0] != _OURS:
            yield frame
        frame = frame.f_back


def calling_module() -> str:
    return next((frame.f_globals.get("__name__") or "" for frame in frames()), "")


def wrap(holder: Any, name: str, around: Callable[..., Any]) -> None:
    """Make `holder.name(...)` call `around(real, ...)`, unless it is missing or already does.

    A method is wrapped in the class that defines it. If a shim has since been put around the
    wrapper, calling this again puts another around the shim.
    """
    if isinstance(holder, type):
        holder = next((cls for cls in holder.__mro__[:-1] if name in vars(cls)), None)
    real = getattr(holder, name, None) if holder is not None else None
    if not callable(real) or id(real) in _wrappers:
        return
    wrapper = _wrapper(real, around)
    _wrappers[id(wrapper)] = wrapper
    setattr(holder, name, wrapper)


@contextmanager
def wrapped(holder: object, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Like `wrap`, but only within the block. It is an error if `holder.name` is missing."""
    with mock.patch.object(holder, name, _wrapper(getattr(holder, name), around)):
        yield


def _wrapper(real: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(real, *args, **kwargs)

    vars(wrapper)["autograph_info__"] = None  # AutoGraph leaves such a function as it is.
    if inspect.isfunction(real):  # Keras reads arguments with `getfullargspec`, blind to `wraps`.
        vars(wrapper)["__signature__"] = inspect.signature(real)
    return wrapper


def find(path: str) -> list[Any]:
    """What a dotted path names in the packages that are imported. `keras.` is also `tf.keras.`."""
    found: dict[int, Any] = {}
    for full in (path, "tensorflow." + path) if path.startswith("keras") else (path,):
        package, *names = full.split(".")
        value: Any = sys.modules.get(package)
        for name in names:
            value = getattr(value, name, None)
        if value is not None:
            found[id(value)] = value
    return list(found.values())


def wrap_path(path: str, around: Callable[..., Any]) -> None:
    holder, _, name = path.rpartition(".")
    for found in find(holder):
        wrap(found, name, around)


def wrap_subclasses(base: type, wrap_class: Callable[[type], None]) -> None:
    """Call `wrap_class` on `base` and on each of its subclasses, present or future."""
    pending = [base]
    while pending:
        cls = pending.pop()
        wrap_class(cls)
        pending += type.__subclasses__(cls)
    own = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: Any, **kwargs: Any) -> None:
        if own is None:
            super(base, cls).__init_subclass__(**kwargs)  # type: ignore[arg-type]
        else:
            own.__func__(cls, **kwargs)
        wrap_class(cls)

    base.__init_subclass__ = classmethod(__init_subclass__)  # type: ignore[assignment]

"""What a subclass has written itself, and which of that Keras 3 would never call."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from optcatalog.eras import Family
from optcompat._errors import UnsupportedError


@dataclass(frozen=True)
class Protocol:
    """One way of writing a subclass. Each is a file in `optcompat._protocols`."""

    is_used_by: Callable[[type], bool]
    adapt: Callable[[type], None] = lambda cls: None
    """Called once, when the class is defined."""
    check: Callable[[type], None] = lambda cls: None
    """Called before each `__init__`, to refuse what cannot work. Importing a class never fails."""


def is_from_optcompat(class_or_method: object) -> bool:
    return getattr(class_or_method, "__module__", "").startswith("optcompat.")


def replace_bases(cls: type, replacement: Callable[[type], type]) -> None:
    """Exchange each direct base that is one of optcompat's."""
    bases = (replacement(base) if is_from_optcompat(base) else base for base in cls.__bases__)
    if (new := tuple(dict.fromkeys(bases))) != cls.__bases__:
        cls.__bases__ = new


def foreign_members(cls: type) -> dict[str, Any]:
    """The members that come from the user's classes, not optcompat's, Keras's or TensorFlow's."""
    members: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if _is_library_class(base):
            for name in vars(base):
                members.pop(name, None)
        else:
            members.update(vars(base))
    return members


def overrides(cls: type, *names: str) -> list[str]:
    members = foreign_members(cls)
    return [name for name in names if name in members]


def names_in(code: CodeType) -> Iterator[str]:
    """The attributes and globals that a function uses, with those of the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def mentions(cls: type, name: str) -> bool:
    """Whether the subclass, or a base of its own, defines or uses an attribute of that name."""
    members = [
        member
        for base in cls.__mro__
        if not _is_library_class(base)
        for member in vars(base).items()
    ]
    methods = [inspect.unwrap(m) for _, m in members if isinstance(m, FunctionType)]
    return name in dict(members) or any(
        name in names_in(method.__code__) for method in methods if hasattr(method, "__code__")
    )


def _is_library_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in ("optcompat", "keras", "tensorflow", "builtins")


def report_uncalled_get_gradients(optimizer: Any) -> None:
    text = (
        f"The `get_gradients` given to {type(optimizer).__name__} is never called: only TF1 "
        "graph mode called it, and TensorFlow 2's fit() did not. To change gradients, pass "
        "`gradient_transformers=[...]` or override `_transform_gradients`."
    )
    if not optimizer._era.standalone:  # Those classes do call it.
        warnings.warn(text, stacklevel=4)


def skipped_by_fit(cls: Any) -> list[str]:
    """Keras 3's `fit()` takes gradients itself, where Keras 2's went through `minimize`."""
    skipped = overrides(cls, "_compute_gradients", "_get_gradients")
    if cls._era.family is Family.NEW:
        skipped += overrides(cls, "compute_gradients")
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

"""Whether the shims may start on the installed Keras and TensorFlow."""

from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType

import keras

from optcompat._errors import UnsupportedError
from optcompat._keras import lookup, names


def require_tested_keras() -> None:
    if not lookup.OLDEST <= lookup.installed_series() <= lookup.NEWEST:
        raise UnsupportedError(
            f"Keras 2's behaviours are not tested on Keras {keras.__version__}, and could give "
            f"wrong numbers there. {lookup.WAY_OUT}"
        )
    if missing := next(missing_names(), None):
        raise lookup.gone(missing)


def is_expected(attribute: str) -> bool:
    """Whether the installed series of Keras should have this listed attribute."""
    span = names.IN_SOME_RELEASES.get(attribute)
    return span is None or span[0] <= lookup.installed_series() < span[1]


def missing_names() -> Iterator[str]:
    on_tensorflow = keras.backend.backend() == "tensorflow"
    for path in dict.fromkeys([*names.IMPORTED.values(), *names.ATTRIBUTES]):
        if "tensorflow" in path and not on_tensorflow:
            continue
        owner = lookup.find(path)
        if isinstance(owner, lookup.Gone):
            yield owner.path
        elif wanted := names.ATTRIBUTES.get(path):
            known = set(names_of(owner))
            lost = [name for name in wanted.split() if name not in known and is_expected(name)]
            yield from (f"{path.replace(':', '.')}.{name}" for name in lost)


def functions_of(owner: object) -> Iterator[FunctionType]:
    """The methods of a class and of its bases, or the functions and methods of a module."""
    for holder in getattr(owner, "__mro__", [owner]):
        for member in vars(holder).values():
            if isinstance(member, type) and member.__module__ == holder.__name__:
                yield from functions_of(member)
            for part in [member.fget, member.fset] if isinstance(member, property) else [member]:
                yield from _with_those_inside(part, set())


def _with_those_inside(function: object, seen: set[object]) -> Iterator[FunctionType]:
    """A decorator, or another library's wrapper, holds the real function in its closure."""
    if isinstance(function, FunctionType) and function not in seen:
        seen.add(function)
        yield function
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                yield from _with_those_inside(cell.cell_contents, seen)
        yield from _with_those_inside(getattr(function, "__wrapped__", None), seen)


def names_of(owner: object) -> Iterator[str]:
    """Its members, and all that its code names: an instance's attributes show only there."""
    yield from dir(owner)
    for function in functions_of(owner):
        yield from _names_in(function.__code__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant

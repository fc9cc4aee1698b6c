"""The functions that this process has put into configs, so that it can read its own configs back.

A config names such a function by a random key, which no file from elsewhere can hold. Finding it
again runs no bytecode from the config.
"""

import uuid
from collections.abc import Callable, Mapping
from types import CellType, FunctionType
from typing import Any

ENTRY = "optcompat"
"""Where a function's config holds what Keras 3 does not write. Keras passes over it."""

_keys: dict[tuple[int, ...], str] = {}
_kept: dict[str, tuple[Callable[..., Any], list[Any]]] = {}


def keep(function: Callable[..., Any]) -> str:
    """The key for the function, with the values that its closure has now."""
    values = _closure(function)
    key = _keys.setdefault(tuple(map(id, (function, *values))), uuid.uuid4().hex)
    _kept[key] = function, values
    return key


def is_own(config: object) -> bool:
    entry = config.get(ENTRY) if isinstance(config, Mapping) else None
    return isinstance(entry, Mapping) and str(entry.get("key")) in _kept


def kept(config: Mapping[str, Any]) -> Callable[..., Any]:
    function, values = _kept[config[ENTRY]["key"]]
    if all(then is now for then, now in zip(values, _closure(function), strict=True)):
        return function
    cells = tuple(map(CellType, values))
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _closure(function: Callable[..., Any]) -> list[Any]:
    cells = getattr(function, "__closure__", None) or ()
    return [_contents(cell) for cell in cells]


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The enclosing function has yet to assign the name.
        return None

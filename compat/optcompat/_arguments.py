"""Binding a call by an old signature."""

from collections.abc import Mapping, Sequence
from typing import Any


def bind_arguments(
    class_name: str, order: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """All arguments as keywords."""
    if len(args) > len(order):
        raise TypeError(f"{class_name} takes {len(order)} positional arguments, not {len(args)}.")
    bound = dict(zip(order, args, strict=False))
    if twice := bound.keys() & kwargs.keys():
        raise TypeError(f"{class_name} got multiple values for argument '{min(twice)}'.")
    return {**bound, **kwargs}

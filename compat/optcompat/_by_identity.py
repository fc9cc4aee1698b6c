"""Lists of variables and tensors, for which `==`, and so `in`, compares element by element."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def distinct(items: Iterable[T]) -> list[T]:
    """Each object once, where it first occurs."""
    return list({id(item): item for item in items}.values())


def is_among(item: object, items: Iterable[object]) -> bool:
    return any(item is other for other in items)

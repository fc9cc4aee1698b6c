"""Keras 2's interface as rows. Each file here that defines `ROWS` is found by being here."""

import importlib
import pkgutil
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

from optcatalog.api.rows import Row
from optcatalog.eras import Era

R = TypeVar("R", bound=Row)


@cache
def _all_rows() -> list[Row]:
    topics = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return [row for topic in topics for row in getattr(topic, "ROWS", ())]


@cache
def _rows_of(kind: Any, era: Era | None) -> list[Any]:
    if era is None:
        return [row for row in _all_rows() if isinstance(row, kind)]
    return [row for row in _rows_of(kind, None) if era in row.eras]


def rows_of(kind: type[R], era: Era | None = None) -> list[R]:
    """The rows of one kind that hold in an era, or in any."""
    return list(_rows_of(cast(Hashable, kind), era))

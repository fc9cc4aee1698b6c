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
def _rows_of_kind(kind: Any) -> list[Any]:
    return [row for row in _all_rows() if isinstance(row, kind)]


def rows_of(kind: type[R], era: Era | None = None) -> list[R]:
    """The rows of one kind that hold in an era, or in any."""
    rows: list[R] = _rows_of_kind(cast(Hashable, kind))
    return [r for r in rows if era is None or era in r.eras]

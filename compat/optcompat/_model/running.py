"""The model that is being trained or evaluated, for code that serves only `keras2_model`s."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import keras

from optcatalog.eras import Era

_era: ContextVar[Era | None] = ContextVar("era", default=None)

era = _era.get
"""The era that `keras2_model` gave to the innermost running model, if it gave one."""


@contextmanager
def model(running: keras.Model) -> Iterator[None]:
    token = _era.set(getattr(running, "keras2_era", None))
    try:
        yield
    finally:
        _era.reset(token)

"""Python's and NumPy's random numbers, made the same on both sides.

The program draws from seeded streams. Keras draws from the same functions, for its own seeds and
for shuffling, and each release does so differently; so its calls get a stream that starts afresh.
"""

from __future__ import annotations

import itertools
import random
import sys
import threading
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from ..._reference.portable.patching import calling_module, is_library, wrap

_STATE = ("seed", "get_state", "set_state", "getstate", "setstate")
_Random, _RandomState = random.Random, np.random.RandomState
_current = threading.local()
_unseeded = itertools.count(1)


@contextmanager
def own_streams(*key: int) -> Iterator[None]:
    """Within this, what the thread draws depends on `key` alone."""
    before = getattr(_current, "streams", None)
    _current.streams = {_Random: _Random(str(key)), _RandomState: _RandomState(list(key))}
    try:
        yield
    finally:
        _current.streams = before


def _drawing(kind: type, name: str) -> Any:
    def draw(real: Any, *args: Any, **kwargs: Any) -> Any:
        streams = getattr(_current, "streams", None)
        if is_library(calling_module()):
            real = getattr(kind(0), name)
        elif streams:
            real = getattr(streams[kind], name)
        return real(*args, **kwargs)

    return draw


def _seeding(kind: type) -> Any:
    def seed(real: Any, *args: Any, **kwargs: Any) -> None:
        if "preprocessing" in calling_module() and is_library(calling_module()):
            return  # Keras's image iterators reseed NumPy for each batch that they read ahead.
        streams = getattr(_current, "streams", None)
        given = [value for value in (*args[:1], *kwargs.values()) if value is not None]
        (streams[kind].seed if streams else real)(given[0] if given else _entropy())

    return seed


def _entropy(*args: Any) -> int:
    """Seeds in place of the system's entropy: counted up for the program, 0 for a package."""
    module = sys.modules.get(calling_module())
    installed = "-packages" in (getattr(module, "__file__", None) or "")
    return 0 if installed or is_library(calling_module()) else next(_unseeded)


def install() -> None:
    for module, kind in ((random, _Random), (np.random, _RandomState)):
        module.seed(0)
        for name in dir(kind):
            if not name.startswith("_") and name not in _STATE:
                wrap(module, name, _drawing(kind, name))
        wrap(module, "seed", _seeding(kind))
    # `default_rng()` and `RandomState()` without a seed ask this function for one.
    if hasattr(np.random, "SeedSequence"):
        vars(sys.modules[np.random.SeedSequence.__module__])["randbits"] = _entropy

"""The private parts of Keras 3 and TensorFlow. No other module imports one by its own path.

`from optcompat._keras import Functional` works for each key of `names.IMPORTED`. A name that has
moved raises when it is used, not when it is imported, so the optimizers outlive it.
"""

from typing import Any

from optcompat._keras import lookup, names


def __getattr__(name: str) -> Any:
    if name not in names.IMPORTED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return lookup.find(names.IMPORTED[name])

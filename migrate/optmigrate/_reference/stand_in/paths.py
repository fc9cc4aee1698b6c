"""What an import path of Keras 2, such as `keras.engine.topology.Layer`, names in tf-keras."""

import importlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType

from optcatalog.api.paths import ROOTS, Root, canonical, names, preferred, prefixes
from optcatalog.api.rows import Moved
from optcatalog.eras import Era

FROZEN_COPY = "tensorflow.python.keras"
"""Up to TensorFlow 2.5 this was tf.keras itself. Since then it is a copy of that release."""
_SOURCE = "tf_keras.src"


def root_of(path: str) -> Root | None:
    """The way into Keras that `path` takes, if it starts at `keras` or `tensorflow`."""
    return canonical(path)[1] if path.partition(".")[0] in ("keras", "tensorflow") else None


def leads_to_a_root(path: str) -> bool:
    """True of `tensorflow.compat.v1`, for example, which holds a `keras`."""
    return any(root.startswith(f"{path}.") for root in ROOTS if root_of(root))


def find_module(path: str, era: Era) -> ModuleType | None:
    return next(filter(None, map(_imported, _places(path, era))), None)


def find(path: str, era: Era) -> object:
    """A module or a member of one. Raises `AttributeError` if tf-keras has neither."""
    for place in _places(path, era):
        holder, _, name = place.rpartition(".")
        if (module := _imported(holder)) is None:
            continue
        # A plain `getattr` would come back here through the `__getattr__` of `program.py`.
        with suppress(AttributeError):
            return inspect.getattr_static(module, name)
        if module := _imported(place):
            return module
    raise AttributeError(f"tf-keras has no `{path}`")


def _places(path: str, era: Era) -> Iterator[str]:
    """The paths in tf-keras that `path` may stand for, the likeliest first."""
    root = root_of(path)
    assert root is not None
    exported = f"tf_keras.api._v{1 if 'v1.' in root.path else 2}.keras"
    homes = (_SOURCE, exported) if root.path == "keras.src" else (exported, _SOURCE)
    for moved in _moves(canonical(path)[0], era):
        for home in homes:
            yield home + moved.removeprefix("keras")


def _moves(path: str, era: Era) -> Iterator[str]:
    """`path`, and where each of the catalog's rows takes it in turn while it stays in Keras."""
    rows = names(era)
    while path.partition(".")[0] == "keras":
        yield path
        row = next((rows[prefix] for prefix in prefixes(path) if prefix in rows), None)
        if not isinstance(row, Moved):
            yield preferred(path)  # `keras.Layer` is also `keras.layers.Layer`.
            return
        path = row.new + path[len(row.old) :]


def _imported(name: str) -> ModuleType | None:
    if not name.startswith("tf_keras"):
        return None
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return None

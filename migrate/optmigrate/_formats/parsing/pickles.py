"""Read a pickle of plain data and NumPy arrays. Nothing that it names is imported or called."""

import io
import pickle
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from optmigrate._errors import UnsafeSourceError

_KNOWN_CALLS = {
    "numpy": ("_reconstruct", "ndarray", "dtype", "scalar", "_frombuffer"),
    "_codecs": ("encode",),
    "builtins": ("bytes",),
    "__builtin__": ("bytes",),
    "tensorflow": ("convert_to_tensor",),
}


class _Call:
    """Stands in for the result of a call: it keeps the arguments, and the state set afterwards."""

    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        made = super().__new__(cls)
        made.arguments = arguments
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Tuple(tuple[Any, ...]):
    __hash__ = object.__hash__  # Hashing tuples that share their parts can take for ever.


class _Unpickler(pickle._Unpickler):
    """The one in Python, since the one in C takes as much memory as a pickle declares."""

    def __init__(self, path: Path, data: bytes) -> None:
        super().__init__(io.BytesIO(data), encoding="latin-1")
        self.path, self.dispatch = path, {code: self._step(code) for code in self.dispatch}

    def _step(self, code: int) -> Any:
        def step(self: Any) -> None:
            stock(self)
            if self.stack and type(self.stack[-1]) is tuple:
                self.stack[-1] = _Tuple(self.stack[-1])

        same = {pickle.BYTEARRAY8[0]: pickle.BINBYTES8[0]}  # That one reads before it allocates.
        stock = pickle._Unpickler.dispatch[same.get(code, code)]
        return step

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if name not in _KNOWN_CALLS.get(module.partition(".")[0], ()):
            raise UnsafeSourceError(
                f"{self.path} is a pickle that asks for `{module}.{name}`, and only arrays and "
                "plain data are read.",
                "If you trust it, load it yourself and save the arrays with `numpy.savez`.",
            )
        return type("_Call", (_Call,), {"name": name})


def load(path: Path, data: bytes) -> Any:
    """Lists, dicts and literals as they are; arrays as objects for `plain`."""
    return _Unpickler(path, data).load()


def _bytes(value: Any) -> bytes | bytearray:
    if isinstance(value, _Call):  # How Python 3 writes bytes for Python 2.
        value = value.arguments[0] if value.arguments else b""
    return value.encode("latin-1") if isinstance(value, str) else value


def _numbers(data: Any, dtype: _Call, shape: Any, fortran: bool) -> np.ndarray:
    kind = np.dtype(f"{dtype.state[1]}{dtype.arguments[0]}")
    if kind.kind not in "biuf":
        raise ValueError(f"an array holds {kind}, not numbers")
    return np.frombuffer(_bytes(data), kind).reshape(shape, order="F" if fortran else "C")


def plain(value: Any) -> Any:
    """A pickled array or NumPy scalar as an array, an array of objects as a list."""
    if not isinstance(value, _Call):
        return value
    if value.name == "convert_to_tensor":
        return plain(value.arguments[0])
    if value.name == "scalar":
        return _numbers(value.arguments[1], value.arguments[0], (), False)
    if value.name == "_frombuffer":
        data, dtype, shape, order = value.arguments[:4]
        return _numbers(data, dtype, shape, order == "F")
    _, shape, dtype, fortran, data = value.state
    if isinstance(data, list):
        return data if shape else data[0]
    return _numbers(data, dtype, shape, fortran)

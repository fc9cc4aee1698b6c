"""Read a pickle, or joblib's form of one, as data. Nothing that it names is imported or called."""

import io
import math
import pickle
import re
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from optmigrate._errors import UnsafeSourceError

START = re.compile(
    rb"\x80[\x02-\x05]|\([ld]p\d|[\]}]q[\x00\x01]|c(numpy|copy_reg|keras|tensorflow)"
)
_PLAIN_CALLS = {
    "numpy": ("_reconstruct", "ndarray", "dtype", "scalar", "_frombuffer"),
    "_codecs": ("encode",),
    "collections": ("OrderedDict",),
    "builtins": ("bytes", "bytearray"),
    "__builtin__": ("bytes", "bytearray"),
    "tensorflow": ("convert_to_tensor",),
    "joblib": ("NumpyArrayWrapper",),
}


class PickledCall:
    """Stands in for the result of a call or for an instance, and keeps all that it is given."""

    module: ClassVar[str]
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    items: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        # dill makes classes by calls, so `cls` can be the stand-in for one.
        made = super().__new__(cls if isinstance(cls, type) else type(cls))
        made.arguments, made.items = arguments, keywords
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def append(self, value: Any) -> None:
        self.items[len(self.items)] = value

    def __call__(self, *arguments: Any) -> "PickledCall":
        """dill and cloudpickle call what an earlier call returned."""
        return type(self)(self, *arguments)

    @classmethod
    def is_plain(cls) -> bool:
        """Whether it only makes an array, bytes or a dict."""
        package = cls.module.removeprefix("sklearn.externals.").partition(".")[0]
        return cls.name in _PLAIN_CALLS.get(package, ())


class _Tuple(tuple[Any, ...]):
    """Hashing or printing tuples that share their parts could take for ever."""

    __hash__, __repr__ = object.__hash__, object.__repr__


class _Unpickler(pickle._Unpickler):
    """The pure Python unpickler, since the C one allocates whatever size a pickle declares."""

    def __init__(self, stream: io.BytesIO, asked: list[str]) -> None:
        super().__init__(stream, encoding="latin-1")
        self._stream, self._asked = stream, asked
        vars(self)["dispatch"] = {code: self._step(code) for code in self.dispatch}

    def _step(self, code: int) -> Any:
        def step(self: Any) -> None:
            stock(self)
            if self.stack and type(self.stack[-1]) is tuple:
                self.stack[-1] = _Tuple(self.stack[-1])
            elif is_build and getattr(self.stack[-1], "name", None) == "NumpyArrayWrapper":
                self.stack[-1] = self._joblib_array(self.stack[-1])

        # BYTEARRAY8 allocates whatever size is declared, so it is read as bytes instead.
        same = {pickle.BYTEARRAY8[0]: pickle.BINBYTES8[0]}
        stock, is_build = pickle._Unpickler.dispatch[same.get(code, code)], code == pickle.BUILD[0]
        return step

    def find_class(self, module: str, name: str) -> Any:
        found: Any = type("PickledCall", (PickledCall,), {"module": module, "name": name})
        if not found.is_plain():
            self._asked.append(f"{module}.{name}")
        return found

    def _joblib_array(self, wrapper: PickledCall) -> Any:
        """joblib writes an array's bytes into the stream, right after its description."""
        about, stream = wrapper.state, self._stream
        dtype = about["dtype"]
        if dtype.arguments[0].startswith("O") or dtype.state[7] & 1:  # It holds objects.
            return _Unpickler(stream, self._asked).load()
        if about.get("numpy_array_alignment_bytes"):
            stream.read(stream.read(1)[0])
        size = dtype.state[5] if dtype.state[5] > 0 else np.dtype(dtype.arguments[0]).itemsize
        wrapper.arguments = stream.read(size * math.prod(about["shape"])), dtype
        wrapper.arguments += about["shape"], about["order"]
        return wrapper


def load_all(data: bytes, asked: list[str]) -> list[Any]:
    """Each object that was dumped into the file. `asked` gets the names that are no plain data."""
    stream = io.BytesIO(data)
    found = [_Unpickler(stream, asked).load()]
    while START.match(data, stream.tell()):
        found.append(_Unpickler(stream, asked).load())
    return found


def load(path: Path, data: bytes) -> Any:
    """Lists, dicts and literals as they are; arrays as objects for `plain`."""
    found = load_all(data, asked := list[str]())
    if asked:
        raise refusal(path, asked[0])
    return found[0]


def refusal(path: Path, name: str) -> UnsafeSourceError:
    return UnsafeSourceError(
        f"{path} is a pickle that asks for `{name}`, and holds no saved Keras model.",
        "If you trust it, load it where it was made, and save the model with `model.save` or the "
        "arrays with `numpy.savez`.",
    )


def as_bytes(value: Any) -> bytes:
    if isinstance(value, PickledCall):  # How Python 3 writes bytes for Python 2.
        return as_bytes(value.arguments[0]) if value.arguments else b""
    return value.encode("latin-1") if isinstance(value, str) else value


def _array(data: Any, dtype: PickledCall, shape: Any, fortran: bool) -> Any:
    """Numbers as an array. Strings, dates and records stay as they were pickled."""
    if dtype.arguments[0][0] not in "biuf":
        return data
    kind = np.dtype(f"{dtype.state[1]}{dtype.arguments[0]}")
    return np.frombuffer(as_bytes(data), kind).reshape(shape, order="F" if fortran else "C")


def plain(value: Any) -> Any:
    """A pickled array or NumPy scalar as an array, an array of objects as a list."""
    if not isinstance(value, PickledCall) or not value.is_plain():
        return value
    match value.name:
        case "OrderedDict":
            return {**dict(*value.arguments), **value.items}
        case "encode" | "bytes" | "bytearray":
            return as_bytes(value)
        case "convert_to_tensor":
            return plain(value.arguments[0])
        case "scalar":
            return _array(value.arguments[1], value.arguments[0], (), False)
        case "_frombuffer" | "NumpyArrayWrapper":
            data, dtype, shape, order = value.arguments[:4]
            return _array(data, dtype, shape, order == "F")
        case "_reconstruct":
            shape, dtype, fortran, data = value.state[-4:]
            if isinstance(data, list):
                return data if shape else data[0]
            return _array(data, dtype, shape, fortran)
    return None

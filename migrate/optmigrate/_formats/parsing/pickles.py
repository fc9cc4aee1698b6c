"""Read a pickle of plain data and NumPy arrays. Nothing that it names is imported or called."""

import io
import pickletools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from optmigrate._errors import UnsafeSourceError

_LITERALS = ("INT", "LONG", "FLOAT", "STRING", "UNICODE", "BYTES", "BYTEARRAY")
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_WITHOUT_EFFECT = ("PROTO", "FRAME", "READONLY_BUFFER")
_KNOWN_CALLS = {
    "numpy": ("_reconstruct", "ndarray", "dtype", "scalar", "_frombuffer"),
    "_codecs": ("encode",),
    "collections": ("OrderedDict",),
    "builtins": ("bytes",),
    "__builtin__": ("bytes",),
    "tensorflow": ("convert_to_tensor",),
}


@dataclass(eq=False)
class _Call:
    """A call that the pickle asks for, and the state that it then gives to the result."""

    name: str
    arguments: tuple[Any, ...] = field(default=(), repr=False)
    state: Any = field(default=None, repr=False)


def load(path: Path, data: bytes) -> Any:
    """Lists, dicts and literals as they are; arrays as objects for `plain`."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def take(count: int | None = None) -> list[Any]:
        start = marks.pop() if count is None else len(stack) - count
        taken = stack[start:]
        del stack[start:]
        return taken

    def store(items: list[Any]) -> None:
        if not all(isinstance(key, str | int | bytes) for key in items[::2]):
            raise ValueError("a dict has a key that is no name")
        stack[-1].update(zip(items[::2], items[1::2], strict=True))

    for opcode, argument, _ in pickletools.genops(io.BytesIO(data)):
        match name := opcode.name:
            case "STOP":
                break
            case "MARK":
                marks.append(len(stack))
            case "EMPTY_LIST" | "LIST":
                stack.append(take() if name == "LIST" else [])
            case "EMPTY_DICT" | "DICT":
                items = take() if name == "DICT" else []
                stack.append({})
                store(items)
            case "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "TUPLE":
                stack.append(tuple(take(None if name == "TUPLE" else len(opcode.stack_before))))
            case "APPEND" | "APPENDS":
                items = take(1 if name == "APPEND" else None)
                stack[-1].extend(items)
            case "SETITEM" | "SETITEMS":
                store(take(2 if name == "SETITEM" else None))
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])  # type: ignore[index]
            case "GLOBAL" | "STACK_GLOBAL":
                stack.append(_named(path, *(str(argument).split(" ", 1) if argument else take(2))))
            case "REDUCE":
                function, arguments = take(2)
                is_dict = function.name == "OrderedDict" and not arguments
                stack.append({} if is_dict else _Call(function.name, tuple(arguments)))
            case "BUILD":
                (state,) = take(1)
                stack[-1].state = state
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if any(kind in name for kind in _LITERALS):
                stack.append(argument)
            case _ if name not in _WITHOUT_EFFECT:
                raise _refusal(path, f"uses the instruction {name}")
    return stack.pop()


def _named(path: Path, module: str, name: str) -> _Call:
    if name not in _KNOWN_CALLS.get(module.partition(".")[0], ()):
        raise _refusal(path, f"asks for `{module}.{name}`")
    return _Call(name)


def _refusal(path: Path, what: str) -> UnsafeSourceError:
    return UnsafeSourceError(
        f"{path} is a pickle that {what}, and only arrays and plain data are read.",
        "If you trust it, load it yourself and save the arrays with `numpy.savez`.",
    )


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

"""What NumPy has removed and has no second name for."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

NINF, NZERO, PZERO = -np.inf, -0.0, 0.0
trapz = vars(np).get("trapezoid") or vars(np)["trapz"]  # NumPy 2 renamed it.

sctypes: dict[str, list[type]] = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


class _ByType:
    """A table that takes any spelling of a dtype as its key."""

    def __init__(self, entry: Any) -> None:
        self._entry = entry

    def __getitem__(self, dtype: Any) -> Any:
        return self._entry(np.dtype(dtype))


cast = _ByType(lambda dtype: functools.partial(np.array, dtype=dtype))
nbytes = _ByType(lambda dtype: dtype.itemsize)


def alen(a: Any) -> int:
    return len(np.atleast_1d(a))


def asfarray(a: Any, dtype: Any = np.float64) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    return a.item()


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()


def msort(a: Any) -> Any:
    return np.sort(a, axis=0)


def obj2sctype(rep: Any, default: Any = None) -> Any:
    if issubclass_(rep, np.generic):  # Abstract ones too, such as `np.floating`.
        return rep
    try:
        return (rep.dtype if isinstance(rep, np.ndarray) else np.dtype(rep)).type
    except (TypeError, ValueError):
        return default


def issubclass_(arg1: Any, arg2: Any) -> bool:
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    return issubclass(obj2sctype(arg1), obj2sctype(arg2))


def issctype(rep: Any) -> bool:
    return isinstance(rep, type | np.dtype) and obj2sctype(rep) not in (None, np.object_)


def sctype2char(sctype: Any) -> str:
    return str(np.dtype(obj2sctype(sctype, sctype)).char)


def maximum_sctype(t: Any) -> Any:
    found = obj2sctype(t, t)
    kinds = (sctypes[kind] for kind in ("int", "uint", "float", "complex"))
    return next((kind[-1] for kind in kinds if found in kind), found)


def find_common_type(array_types: Iterable[Any], scalar_types: Iterable[Any]) -> Any:
    """A scalar's type counts only if it is of a higher kind, as a float is beside integers."""
    arrays, scalars = ([np.dtype(t) for t in types] for types in (array_types, scalar_types))
    if not arrays or not scalars:
        return np.result_type(*arrays, *scalars) if arrays or scalars else None
    array, scalar, order = np.result_type(*arrays), np.result_type(*scalars), "buifcSUVOMm"
    is_higher = order.index(scalar.kind) > order.index(array.kind)
    return np.result_type(array, scalar) if is_higher else array

"""What NumPy has removed and has no second name for."""

from typing import Any

import numpy as np

NINF = -np.inf
trapz = vars(np).get("trapezoid") or vars(np)["trapz"]  # NumPy 2 renamed it.


def asfarray(a: Any, dtype: Any = np.float64) -> Any:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    return a.item()


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(ar1, ar2, assume_unique, invert).ravel()

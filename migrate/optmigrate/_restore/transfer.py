"""Move arrays from the file into variables, one at a time, and keep account of them."""

from collections.abc import Callable

import keras
import numpy as np

from optmigrate._errors import MismatchError
from optmigrate._restore.keras_private import Variable
from optmigrate._saved.notes import some
from optmigrate._saved.state import Tensor, label

_HALVES = ("bfloat16", "float16")
_NARROWER = {"float64": ("float32", *_HALVES), "float32": _HALVES}


def name_of(variable: Variable) -> str:
    return str(getattr(variable, "path", variable.name))


def dtype_of(variable: Variable) -> str:
    return str(getattr(variable.dtype, "name", variable.dtype))


def _is_finite(array: np.ndarray) -> bool:
    if array.dtype.kind not in "fcV":
        return True
    with np.errstate(all="ignore"):  # The sum needs no scratch array, but can overflow.
        return bool(np.isfinite(array.sum()) or np.isfinite(array).all())


class Transfer:
    def __init__(self, progress: Callable[[int], None] | None = None) -> None:
        self.placed: set[str] = set()
        """The keys of the tensors that have a variable."""
        self._progress = progress
        self._not_finite: list[str] = []
        self._narrowed: dict[str, list[str]] = {}
        """By their dtype in the file, the tensors whose variables have a narrower one."""

    def read(self, tensor: Tensor) -> np.ndarray:
        array = tensor.read()
        if not _is_finite(array):
            self._not_finite.append(label(tensor))
        if self._progress:
            self._progress(tensor.nbytes)
        return array

    def put(self, variable: Variable, tensor: Tensor) -> None:
        self._place(variable, tensor)
        _assign(variable, self.read(tensor))

    def put_slot(self, variable: Variable, tensor: Tensor) -> None:
        self.put(variable, tensor)

    def _place(self, variable: Variable, tensor: Tensor) -> None:
        if not fits(tensor, variable):
            raise MismatchError(
                f"`{label(tensor)}` has shape {tensor.shape}, but {name_of(variable)} has "
                f"shape {tuple(variable.shape)}.",
                "Build the model and the optimizer as they were when the file was saved.",
            )
        self.placed.add(tensor.key)
        if dtype_of(variable) in _NARROWER.get(stored := tensor.dtype.name, ()):
            self._narrowed.setdefault(stored, []).append(label(tensor))

    def put_number(self, variable: Variable, name: str, value: float) -> None:
        if not np.isfinite(value):
            self._not_finite.append(name)
        _assign(variable, np.asarray(value))

    def notes(self) -> list[str]:
        notes = []
        if self._not_finite:
            notes.append(
                f"NaN or Inf in {some(dict.fromkeys(self._not_finite))}. It was carried as it is, "
                "and training will not recover from it; an earlier checkpoint may be sound."
            )
        for dtype, labels in self._narrowed.items():
            notes.append(f"{some(labels)} lost precision: the file has {dtype}.")
        return notes


class Unread(Transfer):
    """Only checks that each array has a place."""

    def put(self, variable: Variable, tensor: Tensor) -> None:
        self._place(variable, tensor)


def fits(tensor: Tensor, variable: Variable) -> bool:
    shape = variable.shape
    if hasattr(shape, "is_compatible_with"):  # A `tf.Variable` need not have a fixed shape.
        return bool(shape.is_compatible_with(tensor.shape))
    return tuple(shape) == tensor.shape


def _assign(variable: Variable, array: np.ndarray) -> None:
    if not isinstance(variable, keras.Variable):
        dtype = variable.dtype
        array = array if array.dtype.hasobject else array.astype(dtype.as_numpy_dtype, copy=False)
    variable.assign(array)

"""Arrays that are read only when a batch needs them, such as h5py's and zarr's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops


@dataclass(frozen=True, eq=False)
class OnDisk:
    """A run of rows of such an array. A slice of it reads nothing; `read` does."""

    array: Any
    rows: range

    @classmethod
    def around(cls, data: Any) -> Any:
        """Anything else is returned as it is."""
        is_lazy = hasattr(data, "__array__") and hasattr(data, "chunks") and not ops.is_tensor(data)
        return cls(data, range(data.shape[0])) if is_lazy and data.shape else data

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.rows), *self.array.shape[1:])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, part: slice) -> "OnDisk":
        return OnDisk(self.array, self.rows[part])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.read(slice(None)), dtype)

    def read(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            wanted = self.rows[rows]
            return np.asarray(self.array[wanted.start : wanted.stop])
        # h5py takes only rising indices.
        rising, places = np.unique(rows + self.rows.start, return_inverse=True)
        return np.asarray(self.array[rising])[places]

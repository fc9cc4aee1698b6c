"""A made-up batch for a model, to see whether two models compute alike."""

from typing import Any

import keras
import numpy as np

_UNKNOWN_SIZE = 32
_TOLERANCE = 1e-4


def batch_for(model: keras.Model) -> Any:
    """Numbers from 0 to 1, and 0 or 1 for what may be an index."""
    stream = np.random.RandomState(0)

    def example(tensor: keras.KerasTensor) -> np.ndarray:
        rows, *sizes = tensor.shape
        values = stream.uniform(size=[rows or 2, *(size or _UNKNOWN_SIZE for size in sizes)])
        return (values if "float" in tensor.dtype else values.round()).astype(tensor.dtype)

    inputs = model._inputs_struct if model.inputs[1:] else model.inputs[0]
    return keras.tree.map_structure(example, inputs)


def are_alike(ours: Any, theirs: Any) -> bool:
    sides = [list(map(np.asarray, keras.tree.flatten(side))) for side in (ours, theirs)]
    return len(sides[0]) == len(sides[1]) and all(
        a.shape == b.shape and np.allclose(a, b, 0, _TOLERANCE * np.abs(b).max(initial=0), True)
        for a, b in zip(*sides, strict=True)
    )

"""Inputs that are not fed, since `Input(tensor=...)` gave them a tensor of the graph."""

from typing import Any

import numpy as np

from optcompat._model.outputs import graph_of

SOURCE = "source_tensor"
"""The attribute in which such an input has its tensor or variable."""


def inputs_of(model: Any) -> tuple[list[Any], list[Any]]:
    """The model's inputs that are fed, and those that are not."""
    inputs = getattr(graph_of(model), "inputs", ())
    return [x for x in inputs if not hasattr(x, SOURCE)], [x for x in inputs if hasattr(x, SOURCE)]


def nothing(samples: int) -> np.ndarray:
    """What a model gets if no input is fed. Keras's steps need an array, to count its rows."""
    return np.zeros((samples, 0), "float32")


def is_nothing(x: Any) -> bool:
    return tuple(getattr(x, "shape", ()))[1:] == (0,)

"""The least that the trials need of a model: what it takes, its variables, and its predictions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Sequence

import numpy as np

from .building import Numbered
from .messages import Arrays, Gradients


class Predictor(ABC):
    pairs: Numbered
    inputs: Sequence[Any] = ()
    """Something with a `shape` and a `dtype` for each input. Empty if the model does not say."""
    input_names: Sequence[str] = ()
    output_names: Sequence[str] = ()
    rows: int = 4
    """The size of a made-up batch, unless the inputs fix it."""
    table_rows: Sequence[int] = ()
    """The number of rows of each Embedding."""
    padding: float = 0
    """The value that its Masking layer looks for."""
    losses: list[Any] | None = None
    """One for each output, once the model can take a training step."""

    @abstractmethod
    def read(self, variable: Any) -> np.ndarray: ...

    @abstractmethod
    def write(self, variable: Any, value: np.ndarray) -> None: ...

    @abstractmethod
    def predict(self, inputs: Arrays) -> Arrays: ...

    def step(
        self, inputs: Arrays, targets: Arrays, weights: np.ndarray | None
    ) -> tuple[float, Gradients]:
        """The loss and the gradients. It is called only if there are `losses`."""
        raise NotImplementedError

    def last_kernels(self) -> list[int]:
        """For each output, the number of the last kernel or scale on the way to it, if known."""
        return []

    def inner_tensors(self) -> list[Any]:
        """The symbolic outputs of its layers, if it has any."""
        return []

"""An optimizer with its state, behind one interface for Keras 3, tf-keras and `tf.train`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from optmigrate._restore.keras_private import Variable
from optmigrate._saved.state import LossScale, SavedOptimizer, Tensor

GradientPairs = Sequence[tuple[tf.Tensor | tf.IndexedSlices, Variable]]


class OptimizerHandle(ABC):
    title: str
    """How a user would write its class."""
    optimizer: Any
    traceable = True
    must_trace = False
    """Whether an eager step computes something else than a step of `fit`."""

    @abstractmethod
    def slot(self, variable: Variable, name: str) -> Variable | None: ...

    @abstractmethod
    def scalar(self, name: str) -> Variable | None:
        """`iterations`, `momentum_cache` and other state that belongs to no weight."""

    def apply(self, pairs: GradientPairs) -> None:
        self.optimizer.apply_gradients(pairs)

    def take_state(self, saved: SavedOptimizer, variables: Mapping[Tensor, Variable]) -> None:
        for name, column in saved.slots.items():
            for weight in filter(column.__contains__, variables):
                if (slot := self.slot(variables[weight], name)) is not None:
                    _assign(slot, column[weight].read())
        for name, value in {**saved.scalars, "iterations": saved.iterations or 0}.items():
            if (scalar := self.scalar(name)) is not None:
                _assign(scalar, value)


class ConvertedHandle(OptimizerHandle):
    """An optimizer that a conversion can end in."""

    class_name: str
    epsilon_inside_root = True
    loss_scale: LossScale | None = None

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Under their optcompat names. A setting that the class lacks is left out."""


def _assign(variable: Variable, value: Any) -> None:
    dtype = getattr(variable.dtype, "as_numpy_dtype", variable.dtype)
    variable.assign(np.asarray(value).astype(dtype, copy=False))

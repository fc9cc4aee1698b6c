"""What the checks see of the converted file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optmigrate._reference.optimizers.interface import (
    ConvertedHandle,
    Variable,
)
from optmigrate._verify.report import Check


@dataclass(frozen=True, eq=False)
class HeldWeight:
    name: str
    variable: Variable
    layers: frozenset[str] = frozenset()
    """The names of the layers that hold it, at any depth."""

    def read(self) -> np.ndarray:
        return np.asarray(self.variable.numpy())


@dataclass(frozen=True)
class Attached:
    handle: ConvertedHandle
    trained: Sequence[HeldWeight]
    path: str | None = None
    """Its place in the source, where the converted file keeps that."""


@dataclass(frozen=True)
class Contents:
    weights: Sequence[HeldWeight]
    optimizers: Sequence[Attached]
    model: Any = None
    """Of Keras 3 or of tf-keras."""
    has_settings: bool = True
    caveats: list[Check] = field(default_factory=list)
    restored: Any = None
    """For a file without a model: a tf-keras model that holds its weights, or why none does."""

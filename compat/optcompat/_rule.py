"""An update rule as a pure function, which every backend and fast path evaluates."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, TypeAlias

Tensor: TypeAlias = Any
Variable: TypeAlias = Any
Tensors: TypeAlias = Mapping[str, Tensor]
Pairs: TypeAlias = list[tuple[Tensor, Variable]]
"""Gradients with their variables."""
ApplyState: TypeAlias = dict[tuple[Any, Any], dict[str, Tensor]]
"""A step's coefficients, by device and dtype."""


class AbsentRows(Enum):
    """What becomes of the rows that a sparse gradient does not mention."""

    FROZEN = auto()
    """Neither weights nor slots change."""
    DECAY = auto()
    """The slots see a zero gradient; the weights stay."""
    COAST = auto()
    """Slots and weights see a zero gradient."""


@dataclass(frozen=True)
class Rule:
    """The settings that shape the equations. It is hashable, so compiled forms are cached by it."""

    name: ClassVar[str]
    reads_weights: ClassVar[bool] = True
    """False if it adds a step to the weights that does not depend on them."""
    slots: tuple[str, ...]
    absent_rows: AbsentRows

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        """New weights and slots, from coefficients `c`, weights `w`, gradient `g` and slots `s`."""
        raise NotImplementedError

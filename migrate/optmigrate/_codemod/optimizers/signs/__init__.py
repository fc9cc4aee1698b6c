"""Signs, anywhere in a project, that bear on what an old optimizer should become.

Each file here has a `collect` that yields the signs of one subject.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class Kind(Enum):
    SPARSE = auto()
    LEGACY_API = auto()
    RATE_USED = auto()
    """The rate is read or set through the optimizer."""
    RATE_CALLBACK = auto()
    EPOCH_SCHEDULE = auto()
    """The text is the path of a function that a LearningRateScheduler is given."""
    OWN_RATE_LOG = auto()
    LIVE_RATE = auto()
    SCHEDULE = auto()
    NOT_FLOAT = auto()
    """Something named like a rate or a momentum holds an int. The text says which setting."""
    EPSILON = auto()
    OWN_STEP = auto()
    STRATEGY = auto()
    UNFREEZING = auto()
    REUSED = auto()
    """Concerns only the optimizers that are handed on to other code."""
    NAME = auto()
    """A string that is an optimizer's name, and may find its way to `compile`."""
    LOSS_SCALE_WRAPPER = auto()
    RESTORE = auto()
    LATEST_CHECKPOINT = auto()
    OWN_METHOD = auto()
    """The project defines a method by the name of one that saves or loads a Keras model."""
    NO_CONFIG = auto()
    """A model class of the project that Keras 3 cannot save whole."""
    KERAS = auto()
    MODEL = auto()
    TRAINS = auto()
    STAYS_ON_KERAS2 = auto()
    KERAS3 = auto()
    OUTDATED = auto()
    """A spelling that Keras 3 does not accept."""
    STANDALONE = auto()
    NEW_OPTIMIZERS = auto()


class Seen(NamedTuple):
    """A sign while its file's syntax tree is at hand."""

    kind: Kind
    node: ast.AST
    text: str = ""
    optimizer: ast.AST | None = None
    """The expression for the optimizer that it concerns, if not any."""


Found = Iterator[Seen]
Sites = frozenset[tuple[int, int]] | None


@dataclass(frozen=True)
class Sign:
    kind: Kind
    text: str
    path: Path
    cell: int | None
    line: int
    sites: Sites = None
    """Where in the same file the optimizers that it concerns are made; None if it can be any."""
    owner: str = ""
    """The top-level function or class that it stands in, if only users of that are concerned."""

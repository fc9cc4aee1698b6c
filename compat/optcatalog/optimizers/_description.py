"""What the catalog says of an optimizer class. Slots go by their OptimizerV2 names throughout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    """For tf2.15 it stops where the options that all classes share begin."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    """Those that differ from the class's own."""


def takes(positional: str, **defaults: float) -> Signature:
    return Signature(("learning_rate", *positional.split()), defaults)


@dataclass(frozen=True)
class Slot:
    name: str
    needs: str | None = None
    """The setting that must be non-zero for the slot to exist."""


@dataclass(frozen=True)
class NewLayout:
    """The slots of a class of tf.keras 2.11+. Keras 3 keeps its lists under the same attributes."""

    lists: Mapping[str, str]
    """Slot -> the attribute that lists it for each variable, in the order of creation."""
    alternating: int = 1
    """How many of the first slots are made variable by variable. The others come in blocks."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Slot -> what tf.keras calls it in a variable's name, where that differs."""


@dataclass(frozen=True)
class TrainClass:
    """An optimizer of `tf.train`. Its slots are called `w/Adam`, `w/Adam_1` and so on."""

    name: str
    class_name: str
    """The Keras class that continues it."""
    slots: tuple[tuple[str, ...], ...]
    """The slots in the order of their numbers, for each count that there can be."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where they differ from OptimizerV2's."""


@dataclass(frozen=True)
class OptimizerClass:
    name: str
    defaults: Mapping[str, Any]
    """The class's own settings, with OptimizerV2's defaults."""
    slots: tuple[Slot, ...]
    layout: NewLayout
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    """By era, for those in which optcompat has the class."""
    in_tf_train: TrainClass | None = None
    decay_means: str = "decay"
    """The setting that OptimizerV2 saves under the name `decay`."""
    has_momentum_product: bool = False
    """Whether it keeps a scalar: `momentum_cache` in OptimizerV2, and `_u_product` later."""
    skips_absent_rows: bool = False
    """Whether OptimizerV2 leaves alone the rows that a sparse gradient lacks, though their slots
    would decay. With a `momentum`, every class does."""

    def slots_for(self, settings: Mapping[str, Any]) -> tuple[Slot, ...]:
        return tuple(s for s in self.slots if s.needs is None or settings.get(s.needs))

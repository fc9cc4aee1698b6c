"""The types of the saved state, which every format is read into."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Any

import numpy as np

from optcatalog.eras import Era, Family
from optcatalog.optimizers import KNOWN_CLASSES, OptimizerClass
from optmigrate._saved.notes import Unused
from optmigrate._saved.stamp import Stamp
from optmigrate._saved.traces import Traces
from optmigrate._urls import Location


class Format(StrEnum):
    """The names that reports give to the basic formats. Any other format brings its own."""

    H5_MODEL = "h5-model"
    H5_WEIGHTS = "h5-weights"
    KERAS_ZIP = "keras-zip"
    H5_PATHS = "h5-weights-by-path"
    """The `layers/dense/vars/0` layout, outside a zip."""
    CHECKPOINT = "checkpoint"
    SAVED_MODEL = "saved-model"
    SAVER = "tf1-checkpoint"
    WEIGHT_LIST = "weight-list"


class Layout(Enum):
    """How a file arranges its weights, and so how they are paired with variables."""

    LAYERS = auto()
    """A list for each top-level layer, in `SavedState.layers`."""
    PATHS = auto()
    """Groups such as `layers/dense/vars/0`, below `SavedState.root`."""
    GRAPH = auto()
    """TensorFlow's graph of objects, below `SavedState.root`."""
    NAMES = auto()
    """Variables' names and nothing else."""
    ORDER = auto()
    """One list without names, as `model.get_weights()` gave it."""
    NONE = auto()
    """The file holds no weights."""


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """One saved array. It is hashed by identity, and its values stay in the file until `read`."""

    key: str
    """Where it lies in the file."""
    name: str
    """The variable's name in the program that saved it, without `:0`; empty if unknown."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], np.ndarray] = field(repr=False)
    """Reads afresh at each call, and raises `SourceError` if the file is damaged."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def leaf(self) -> str:
        """`kernel` for `encoder/dense/kernel`."""
        return self.name.rpartition("/")[2]

    @property
    def scopes(self) -> tuple[str, ...]:
        """`("encoder", "dense")` for `encoder/dense/kernel`."""
        return tuple(self.name.split("/")[:-1])


def label(tensor: Tensor) -> str:
    return tensor.key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE").removeprefix("model_weights/")


def step_count(tensor: Tensor) -> int:
    value = tensor.read().item()
    if not 0 <= value < 2**63:
        raise ValueError(f"its step count is {value}")
    return int(value)


MODEL_ITSELF = "top_level_model_weights"
"""The name of the `SavedLayer` that holds the weights which belong to no layer."""


@dataclass(frozen=True)
class SavedLayer:
    """A top-level layer of an old .h5 file. A nested model's weights are listed flat."""

    name: str
    weights: tuple[Tensor, ...]


@dataclass(eq=False)
class Node:
    """An object in a checkpoint's graph, or a group of the `layers/dense/vars/0` layout.

    Nodes can be shared, and a checkpoint's graph can have cycles.
    """

    children: dict[str, Node] = field(default_factory=dict, repr=False)
    tensor: Tensor | None = None
    name: str | None = None
    """The layer's name, where the file tells it."""
    opaque: tuple[str, ...] = ()
    """The keys of state that only TensorFlow can restore, such as a dataset iterator's."""
    number: int = 0
    """Its place in a checkpoint's list of nodes."""

    def listed(self) -> list[Tensor]:
        """The tensors among the children `0`, `1` and so on, in that order."""
        numbers = sorted(filter(str.isdecimal, self.children), key=int)
        return [tensor for number in numbers if (tensor := self.children[number].tensor)]

    def walk(
        self, stop: Callable[[str, Node], object] = lambda name, child: False
    ) -> Iterator[tuple[str, Node]]:
        """Yield each node from here down once, with its shortest path. `stop` prunes a child."""
        queue, seen = [("", self)], {self}
        for path, node in queue:
            yield path, node
            for name, child in node.children.items():
                if child not in seen and not stop(name, child):
                    seen.add(child)
                    queue.append((f"{path}/{name}" if path else name, child))


@dataclass(frozen=True)
class LossScale:
    """A LossScaleOptimizer around the optimizer. What the file does not tell is None."""

    dynamic: bool = True
    initial_scale: float | None = None
    growth_steps: int | None = None
    current_scale: float | None = None
    good_steps: int | None = None


@dataclass(frozen=True, eq=False)
class SavedOptimizer:
    path: str
    """Its place in the file: `optimizer`, `generator_optimizer`, `model/optimizer`."""
    family: Family
    class_name: str | None = None
    """`Adam`, or a custom name such as `Addons>LAMB`; None if the file does not tell."""
    candidates: tuple[str, ...] = ()
    """The classes that fit the slots, where `class_name` is None."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Only what the file holds, as keywords of the optcompat class.

    So `lr` is `learning_rate`, Nadam's `decay` is `schedule_decay`, and standalone Keras's
    `clipnorm` is `global_clipnorm`. A schedule is its `{"class_name", "config"}` dict.
    """
    has_config: bool = False
    """Whether `settings` is a whole config, and not only the values that were variables."""
    iterations: int | None = None
    slots: Mapping[str, Mapping[Tensor, Tensor]] = field(default_factory=dict)
    """OptimizerV2 slot name -> one of `SavedState.weights` -> that weight's slot."""
    listed: tuple[Tensor, ...] = ()
    """All its arrays as `get_weights` gave them, where the file has them so. Only this tells what
    they are to a class that is written on `get_updates`."""
    unbound: tuple[Tensor, ...] = ()
    """State that only its position ties to a variable, in the file's order."""
    ambiguity: str | None = None
    """Why `unbound` cannot be tied to variables even with the model at hand."""
    slot_counts: Mapping[str, int] = field(default_factory=dict)
    """For optcompat's own saved form, which only optcompat places: slot -> number of variables."""
    scalars: Mapping[str, float] = field(default_factory=dict)
    """Other state: Nadam's `momentum_cache`, tf.train's `beta1_power` and `beta2_power`."""
    loss_scale: LossScale | None = None
    node: Node | None = None
    """Its object in a checkpoint's graph."""
    assumed: Mapping[str, Any] = field(default_factory=dict)
    """The values that `complete` had to make up."""
    overridden: tuple[str, ...] = ()
    """The names of the values that the user gave."""
    by_optcompat: bool = False
    notes: tuple[str, ...] = ()

    @property
    def built_in(self) -> OptimizerClass | None:
        """The catalog's description of its class, if that is one of Keras's own."""
        return KNOWN_CLASSES.get(self.class_name or "")

    @property
    def has_momentum_product(self) -> bool:
        return bool(self.built_in and self.built_in.has_momentum_product)

    @property
    def has_schedule(self) -> bool:
        return not isinstance(self.settings.get("learning_rate", 0), int | float)

    def weights_with_slots(self) -> dict[Tensor, None]:
        """The weights that have a slot, as an ordered set."""
        return {weight: None for column in self.slots.values() for weight in column}

    def tensors(self) -> list[Tensor]:
        return [*(t for column in self.slots.values() for t in column.values()), *self.unbound]


@dataclass(frozen=True, eq=False)
class SavedState:
    """Every array of the file is in `weights`, in an optimizer, or in `skipped`."""

    path: Path
    """The file, the folder of a SavedModel, or the prefix of a checkpoint, on this machine."""
    format: str
    layout: Layout
    files: tuple[Path, ...]
    """All the files that make up the source."""
    keras_version: str | None = None
    by_keras3: bool = False
    model_config: Mapping[str, Any] | None = None
    """`{"class_name", "config"}`, as the old release wrote it."""
    training_config: Mapping[str, Any] | None = None
    weights: tuple[Tensor, ...] = ()
    layers: tuple[SavedLayer, ...] = ()
    """Layers without weights are left out."""
    root: Node | None = None
    optimizers: tuple[SavedOptimizer, ...] = ()
    skipped: Mapping[Tensor, Unused] = field(default_factory=dict)
    """Arrays that are not training state, each with what it is."""
    has_vocabularies: bool = False
    """Whether `model_config` was given vocabularies that lay elsewhere in the file."""
    notes: tuple[str, ...] = ()
    prefix: Path | None = None
    """Its checkpoint, under a name that TensorFlow can open."""
    resume_at: tuple[int, int] | None = None
    """For `BackupAndRestore`: the last epoch and batch that were done, counted from 0."""
    has_own_config: bool = True
    """False if `model_config` came from another file, whose layers can have other names."""
    origin: str | None = None
    """What `path` is a copy of: a URL, or a place in an archive or a pickle."""
    urls: tuple[Location, ...] = ()
    """The files that were downloaded for it."""
    inside: tuple[str, ...] = ()
    """What it was unpacked from, the outermost first: `zip`, `pickle`."""
    folder: Location | None = None
    """Where its neighbours lie, such as a model's JSON."""
    stamp: Stamp | None = None
    """Present if optmigrate's own calls saved the file."""
    model_in: SavedState | None = None
    """For the HDF5 copy of a `.keras` file: that file, from which the model is loaded."""
    traces: Callable[[], Traces] | None = field(default=None, repr=False)
    """For a SavedModel: reads its graph."""
    check_unchanged: Callable[[], None] = field(default=lambda: None, repr=False)
    """Raises if a file of the source was written to since it was opened."""

    @property
    def name(self) -> str:
        """What messages call the source."""
        return self.origin or str(self.path)

    @property
    def shimmed_for(self) -> Era | None:
        """The era whose shims were on when Keras 3 wrote the file."""
        return self.stamp.era if self.stamp else None

    @property
    def computes_as(self) -> str | None:
        """The release whose maths the model had, as `Release.parse` reads it."""
        return self.shimmed_for.spelling if self.shimmed_for else self.keras_version

    @property
    def is_shimmed_network(self) -> bool:
        """Whether it is a Sequential or Functional model that needs shims, or other layers."""
        config = (self.model_config or {}).get("config")
        return bool(self.by_keras3 and self.shimmed_for and config and "layers" in config)

"""What is asked about the old model, and what is answered, in types that cross to any Python."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, List

import numpy as np

Arrays = List[np.ndarray]
Gradients = Dict[int, Arrays]
"""By the number of the variable's saved array. Variables with equal values share a number."""
Json = Any
"""A part of a config, in JSON's types."""

LAMBDA = "the function of "
"""Starts the name under which a checked config has the function of a Lambda layer."""
SUBCLASS = "Subclass"
"""In `Measurement.config`, the class of a model that calls its layers in code of its own."""
GIVE_DATA = "Give one batch of your own with --data batch.npz."


class NotMeasured(Exception):
    """The first argument says what could not be done. A second one says how to get it done."""


class UnfitData(Exception):
    """The user's batch does not fit the model."""


class TooManyWeights(Exception):
    """Its argument is the number that the config has asked for so far."""


def describe(error: BaseException) -> str:
    """The first sentence; Keras goes on with advice that does not apply here."""
    # AutoGraph puts a traceback before the message.
    text = str(error).strip().splitlines()[-1] if hasattr(error, "ag_pass_through") else str(error)
    text = " ".join(text.split()).partition(". ")[0]
    return f"{type(error).__name__}: {text[:160].rstrip('.')}"


@dataclass(frozen=True)
class Arrangement:
    """How the source arranges its arrays, each of which is known by a number.

    With none of `layers`, `nodes` and `names`, they are in the order of `model.get_weights()`.
    """

    count: int
    layers: list[tuple[str, list[int]]] | None = None
    """For an .h5 file: each layer's name and arrays."""
    nodes: list[tuple[int | None, dict[str, int]]] | None = None
    """An object graph whose root is node 0: each node's array, and its children by name."""
    by_class: bool = False
    """As in a .keras file, the layers of a list are filed by class: `dense`, `dense_1`."""
    members: list[int] = field(default_factory=list)
    """If the root is not the model, as with `Checkpoint(model=...)`, one of these nodes is."""
    names: list[str] | None = None
    """For a TensorFlow 1 checkpoint: the name of each array's variable."""


@dataclass(frozen=True)
class Blueprint:
    """The saved model. Its configs hold only names that have been checked."""

    config: Json
    """None where the user's function builds the model."""
    arrangement: Arrangement
    limit: int
    """How many weights the config may ask for."""
    first_equal: list[int]
    """For each array, the number of the first with the same values."""
    own: dict[str, str]
    """Each name in the configs that is the user's, and what the user's code calls it."""
    wants_config: bool = False
    """Whether the measurement is to have `config`."""
    in_plain_layout: list[dict[int, np.ndarray]] = field(default_factory=list)
    """For each layer that was saved in cuDNN's layout, its arrays as an LSTM or GRU takes them."""
    is_compiled: bool = False
    loss: Json = None
    loss_weights: Json = None
    no_step: str | None = None
    """Why the saved loss cannot be used, if it cannot."""


@dataclass(frozen=True)
class Trial:
    """One batch that both models get."""

    name: str
    inputs: Arrays
    targets: Arrays | None
    sample_weight: np.ndarray | None = None
    boosted: list[int] = field(default_factory=list)
    """The numbers of the kernels to enlarge for it."""


@dataclass(frozen=True)
class Response:
    """What a model makes of a trial. Without a training step, only `outputs` is set."""

    outputs: Arrays
    loss: float | None = None
    gradients: Gradients = field(default_factory=dict)
    error: str | None = None
    """Why the step failed."""


@dataclass(frozen=True)
class Observation:
    trial: Trial
    response: Response
    nudged: Response
    """After a change to every weight that is as large as rounding. It shows how far apart two
    right models can be, and whether this one is random."""


@dataclass(frozen=True)
class Measurement:
    observations: list[Observation]
    no_step: str | None = None
    """Why there was no training step, if there was none."""
    trainable: dict[int, bool] = field(default_factory=dict)
    """For the number of each array that the model holds, whether a variable with it trains."""
    config: Json = None
    """The layers and their settings, where the source's config does not list them."""
    form: Json = None
    """How the model takes its inputs: nested lists and dicts, with a 0 for each array."""
    has_drawn: bool = False
    """Whether it asked for random numbers, and got fixed ones."""


TYPES = (Arrangement, Blueprint, Trial, Response, Observation, Measurement)

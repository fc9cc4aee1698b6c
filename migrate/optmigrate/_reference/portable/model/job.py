"""The job that `verify --old-python` gives to that Python: measure one saved model."""

from __future__ import annotations

import importlib
import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import exchange, keras2
from ..job import Job
from . import messages
from .messages import Blueprint, Measurement

_FAILURES = (messages.NotMeasured, messages.UnfitData, messages.TooManyWeights)


@dataclass(frozen=True)
class ModelJob(Job):
    module = "_reference.portable.model.job"
    parts = messages.TYPES

    blueprint: Blueprint
    standalone: bool
    modules: list[str]
    """The user's, as `--custom-objects` names them."""
    builder: tuple[str, str] | None
    """The module and the function of `--model`."""
    data: dict[str, np.ndarray] | None

    def array_file(self, number: int) -> str:
        return os.path.join(self.folder, f"{number}.npy")

    def answer(self) -> Answer | None:
        stem = os.path.join(self.folder, "answer")
        return exchange.load(stem, (Answer, *self.parts)) if exchange.exists(stem) else None


@dataclass(frozen=True)
class Answer:
    version: str
    """Of the Keras that was found."""
    measurement: Measurement | None = None
    failure: tuple[str, list[Any]] | None = None
    """The name and the arguments of an exception of `messages`."""

    def measurement_or_raise(self) -> Measurement:
        if self.failure:
            name, arguments = self.failure
            raise next(kind for kind in _FAILURES if kind.__name__ == name)(*arguments)
        assert self.measurement is not None
        return self.measurement


def main(folder: str) -> None:
    job = ModelJob.read(folder)
    keras = keras2.package(job.standalone)
    version = getattr(keras, "__version__", None) or sys.modules["tensorflow"].__version__
    try:
        answer = Answer(version, _measured(keras, job))
    except _FAILURES as error:
        answer = Answer(version, failure=(type(error).__name__, list(error.args)))
    except Exception as error:
        answer = Answer(version, failure=("NotMeasured", [messages.describe(error)]))
    exchange.save(os.path.join(folder, "answer"), answer)


def _measured(keras: Any, job: ModelJob) -> Measurement:
    from . import loading  # It imports TensorFlow.

    found: dict[str, object] = {}
    for place in job.modules:
        found.update(loading.objects_of(_members(place)))
    build = _members(job.builder[0])[job.builder[1]] if job.builder else None
    own = loading.wanted(job.blueprint.own, found)
    subject = loading.load(keras, job.blueprint, lambda n: np.load(job.array_file(n)), own, build)
    subject.always_trace = True
    no_step = loading.compile_as_saved(subject, job.blueprint, own)
    return loading.measured(subject, job.data, no_step)


def _members(place: str) -> dict[str, Any]:
    is_file = place.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(place)) if is_file else os.getcwd())
    return vars(importlib.import_module(os.path.basename(place)[:-3] if is_file else place))

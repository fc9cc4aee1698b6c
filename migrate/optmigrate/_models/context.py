"""What every step of a rebuild shares: who wrote the file, the user's objects, and the notes."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

import keras

from optcatalog.eras import Release
from optcatalog.traits import Trait
from optcompat._shims import current, switched_on
from optmigrate._errors import ModelError, reported_as

BUILD_IT_YOURSELF = "Build the model in Keras 3 and pass it with --model file.py:build."
DEFINE_THEM = "Pass the module that defines them, for Keras 2 or 3, with --custom-objects MODULE."
_VERSIONS_WRITTEN = {"1.15": "2.2.4-tf", "2.1": "2.2.4-tf", "2.3": "2.4.0"}


class Purpose(Enum):
    """What the rebuilt model is for."""

    FILE = auto()
    """To be saved, and to train on anywhere as in the release that saved it."""
    INFERENCE = auto()
    """To be saved, and only to predict."""
    THIS_PROCESS = auto()
    """Under the shims it computes as in their era, since a release ran any file in its own way."""


class Context:
    def __init__(
        self,
        release: Release,
        custom_objects: Mapping[str, Any] | None,
        allow_code: bool = False,
        purpose: Purpose = Purpose.FILE,
    ) -> None:
        self.release = release
        """What wrote the file, which fixes the names and the form of its config."""
        running = current() if purpose is Purpose.THIS_PROCESS else None
        self.era = running.era if running else release.era
        """What the model is to compute as. None for Keras 3."""
        self.shims = switched_on() if running else []
        self.allow_code = allow_code
        self.purpose = purpose
        self.notes: list[str] = []
        # A module of custom objects also holds whatever it imported from Keras under its own name.
        self.custom_objects = {
            name: value
            for name, value in (custom_objects or {}).items()
            if not (is_stock(value) and getattr(value, "__name__", None) == name)
        }

    def has(self, trait: Trait) -> bool:
        return self.era is not None and self.era.has(trait)

    def may_be_from(self, tensorflow: str) -> bool:
        """Whether the file could as well be from this release, which wrote the same version."""
        return not self.shims and self.release == Release.parse(_VERSIONS_WRITTEN[tensorflow])

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def custom(self, name: str) -> Any:
        """The user's object for a saved name, which may be a registered `package>name`."""
        return (
            self.custom_objects.get(name)
            or keras.saving.get_registered_object(name)
            or self.custom_objects.get(name.rpartition(">")[2])
        )


def is_stock(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("keras.")


def unknown(kind: str, names: Iterable[str]) -> ModelError:
    listed = ", ".join(f"`{name}`" for name in names)
    return ModelError(
        f"the saved model uses {kind} that optmigrate has no definition for: {listed}.",
        DEFINE_THEM,
    )


@contextmanager
def reported(subject: str, remedy: str = BUILD_IT_YOURSELF) -> Iterator[None]:
    """Turn whatever Keras raises on a config that it cannot use into a `ModelError`."""
    failure = f"{subject} cannot be rebuilt in Keras 3"
    with reported_as(ModelError, failure, remedy), warnings.catch_warnings():
        # Keras 2 dropped masks at the same layers, without a word.
        warnings.filterwarnings("ignore", message=".*does not support masking")
        yield


def is_built_in(definition: Any) -> bool:
    """Whether a class or a function is Keras's or optcompat's, and not the user's."""
    return str(definition.__module__).partition(".")[0] in ("keras", "optcompat")

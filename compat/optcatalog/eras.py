"""The generations of Keras 2, and which of them a release belongs to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from optcatalog.optimizers import KNOWN_CLASSES, Signature
from optcatalog.traits import Line, Trait, Version


class Family(StrEnum):
    """The generation of an optimizer, which fixes its maths. `--json` prints these values."""

    STANDALONE = "standalone Keras"
    V2 = "OptimizerV2"
    NEW = "tf.keras 2.11+"
    TF1 = "tf.train"
    KERAS3 = "Keras 3"


@dataclass(frozen=True)
class Era:
    """A generation of Keras 2, following one of its releases.

    The generation fixes the names, arguments and optimizer classes. The release fixes the traits.
    Eras compare by name, so one that follows another release equals the original.
    """

    name: str
    title: str = field(compare=False)
    family: Family = field(compare=False)
    """What `keras.optimizers` held."""
    home: str = field(compare=False)
    """The namespace of optcompat whose classes read their arguments as this era did."""
    line: Line = field(compare=False)
    version: Version = field(compare=False)

    @cached_property
    def traits(self) -> frozenset[Trait]:
        return frozenset(trait for trait in Trait if trait.holds_in(self.line, self.version))

    def has(self, trait: Trait) -> bool:
        return trait in self.traits

    @property
    def spelling(self) -> str:
        """What `era_named` takes: `tf2.10`, or `tf2.4` for a release with other traits."""
        if self.traits == ERAS[self.name].traits:
            return self.name
        return self.line + ".".join(map(str, self.version))

    @property
    def standalone(self) -> bool:
        """Whether the optimizers are those of the `keras` package before it became TensorFlow's."""
        return self.family is Family.STANDALONE

    @property
    def epsilon(self) -> float | None:
        """The optimizers' default epsilon, where it is not 1e-7."""
        return 1e-8 if self.has(Trait.SMALL_EPSILON) else None

    @cached_property
    def classes(self) -> Mapping[str, Signature]:
        """The era's optimizers by name."""
        return {
            name: replace(signature, defaults={**signature.defaults, "epsilon": self.epsilon})
            if self.epsilon and "epsilon" in row.defaults
            else signature
            for name, row in KNOWN_CLASSES.items()
            if (signature := row.signatures.get(self.name))
        }


KERAS22 = Era(
    "keras2.2",
    "standalone Keras up to 2.2",
    Family.STANDALONE,
    "optcompat.keras22",
    Line.KERAS,
    (2, 2, 4),
)
KERAS23 = Era(
    "keras2.3",
    "standalone Keras 2.3",
    Family.STANDALONE,
    "optcompat.keras23",
    Line.KERAS,
    (2, 3, 1),
)
TF210 = Era(
    "tf2.10",
    "OptimizerV2: tf.keras 1.15 to 2.10, and `optimizers.legacy`",
    Family.V2,
    "optcompat",
    Line.TF,
    (2, 10),
)
TF215 = Era(
    "tf2.15",
    "the optimizers of tf.keras 2.11 to 2.15",
    Family.NEW,
    "optcompat.experimental",
    Line.TF,
    (2, 15),
)

EVERY_ERA = (KERAS22, KERAS23, TF210, TF215)
STANDALONE = (KERAS22, KERAS23)
TF_KERAS = (TF210, TF215)
ERAS = {era.name: era for era in EVERY_ERA}
DEFAULT_ERA = TF210.name


def _series(era: Era, line: Line, start: Version, numbers: range) -> list[Era]:
    return [replace(era, line=line, version=(*start, number)) for number in numbers]


RELEASES = (
    *_series(KERAS22, Line.KERAS, (2, 0), range(10)),
    *_series(KERAS22, Line.KERAS, (2, 1), range(7)),
    *_series(KERAS22, Line.KERAS, (2, 2), range(6)),
    *_series(KERAS23, Line.KERAS, (2, 3), range(2)),
    *_series(KERAS22, Line.TF, (1,), range(4, 14)),
    *_series(TF210, Line.TF, (1,), range(14, 16)),
    *_series(TF210, Line.TF, (2,), range(11)),
    *_series(TF215, Line.TF, (2,), range(11, 16)),
)
"""Every release of Keras 2, oldest first in each line. TensorFlow's patch releases count as one."""

_FIRST_WITH_KERAS3 = {"keras": (3,), "tensorflow": (2, 16)}
_KERAS_JOINS_TENSORFLOW = (2, 4)


def era_of_release(package: str, version: Version) -> Era | None:
    """The era that follows a release of `keras` or `tensorflow`; None if that has Keras 3."""
    if version >= _FIRST_WITH_KERAS3[package]:
        return None
    is_standalone = package == "keras" and version < _KERAS_JOINS_TENSORFLOW
    line = [era for era in RELEASES if (era.line is Line.KERAS) == is_standalone]
    return next((era for era in reversed(line) if era.version <= version), line[0])


def era_named(name: str) -> Era:
    """The era for its name, or for a release such as `keras2.1.2` or `tf2.4`."""
    if name in ERAS:
        return ERAS[name]
    if found := re.fullmatch(r"(keras|tf)(\d{1,2}(?:\.\d{1,2}){1,2})", name):
        version = tuple(map(int, found[2].split(".")))
        # `keras2.1` is the last release of that series.
        era = era_of_release("keras" if found[1] == Line.KERAS else "tensorflow", (*version, 99))
        if era and era.version[:2] == version[:2]:
            return era
    raise ValueError(f"`{name}` is not an era. Use {HOW_TO_NAME}.")


HOW_TO_NAME = f"one of {', '.join(ERAS)}, or a release such as keras2.1.2 or tf2.4"


def eras_with(trait: Trait) -> tuple[Era, ...]:
    """The eras in which some release has the trait."""
    return tuple(era for era in EVERY_ERA if any(r == era and r.has(trait) for r in RELEASES))


def era_of_family(family: Family) -> Era:
    """The first era whose optimizers are of this family."""
    return next(era for era in EVERY_ERA if era.family is family)


# The last TensorFlow that wrote each version with `-tf`. 2.2.4-tf may be any from 1.13 to 2.1.
_SHARED_MARK = (2, 2, 4)
_TENSORFLOW_BY_MARK: Mapping[Version, Version] = {(): (1, 12), _SHARED_MARK: (2, 1), (2, 3): (2, 2)}


def _tensorflow1_behind(model_config: object) -> Era | None:
    """The TensorFlow 1 that wrote a config marked 2.2.4-tf. None if it is from TensorFlow 2.

    Only TensorFlow 1 gave `Zeros` and `Ones` a `dtype`, and inputs have had `ragged` since 1.15.
    """
    keys: dict[str, set[str]] = {}
    waiting = [model_config]
    while waiting:
        part = waiting.pop()
        if isinstance(part, list):
            waiting += part
        elif isinstance(part, Mapping):
            waiting += part.values()
            if isinstance(part.get("config"), Mapping):
                keys.setdefault(str(part.get("class_name")), set()).update(part["config"])
    if not any("dtype" in keys.get(name, ()) for name in ("Zeros", "Ones")):
        return None
    return era_named("tf1.15" if "ragged" in keys.get("InputLayer", {"ragged"}) else "tf1.14")


@dataclass(frozen=True)
class Release:
    """The Keras that wrote a file, as the file's `keras_version` tells it."""

    version: Version
    """tf.keras up to 2.2 says 2.2.4-tf or 2.3.0-tf; 2.3 and 2.4 say 2.4.0."""
    marked_tf: bool = False
    """Whether the version ends in `-tf`."""
    known_era: Era | None = field(default=None, compare=False)
    """Where more than the version tells it: the shims that were on, or the model's config."""

    @classmethod
    def parse(cls, text: str | None, model_config: object = None) -> "Release":
        """A file that does not tell is taken to be from tf.keras 2.4.

        The text can also be an era's spelling, which stands for the release that the era follows.
        """
        if text and re.fullmatch(r"(keras|tf)[\d.]+", text):
            era = era_named(text)
            if era.line is Line.KERAS or era.version >= (2, 3):
                return cls(
                    max(era.version, (2, 4)) if era.line is Line.TF else era.version, False, era
                )
            mark = min(mark for mark, last in _TENSORFLOW_BY_MARK.items() if era.version <= last)
            return cls(mark or (2, 1, 6), True, era)
        found = re.match(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", text or "")
        if found is None:
            return cls((2, 4, 0))
        version, marked_tf = tuple(int(part or 0) for part in found.groups()), "tf" in found.string
        is_unclear = marked_tf and version == _SHARED_MARK
        return cls(version, marked_tf, _tensorflow1_behind(model_config) if is_unclear else None)

    @cached_property
    def era(self) -> Era | None:
        """None for Keras 3."""
        if self.known_era:
            return self.known_era
        if not self.marked_tf:
            return era_of_release("keras", self.version)
        mark = max(mark for mark in _TENSORFLOW_BY_MARK if mark <= self.version)
        return era_of_release("tensorflow", _TENSORFLOW_BY_MARK[mark])

    def has(self, trait: Trait) -> bool:
        return self.era is not None and self.era.has(trait)

    @property
    def standalone(self) -> bool:
        return not self.marked_tf and self.era in STANDALONE

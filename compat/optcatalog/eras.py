"""The generations of Keras 2, and which of them a release belongs to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from optcatalog.optimizers import KNOWN_CLASSES, Signature

Version = tuple[int, ...]


class Family(StrEnum):
    """The generation of an optimizer, which fixes its maths. `--json` prints these values."""

    STANDALONE = "standalone Keras"
    V2 = "OptimizerV2"
    NEW = "tf.keras 2.11+"
    TF1 = "tf.train"
    KERAS3 = "Keras 3"


@dataclass(frozen=True)
class Era:
    """Eras compare by name, so one that is adjusted for a single release equals the original."""

    name: str
    title: str = field(compare=False)
    family: Family = field(compare=False)
    """What `keras.optimizers` held."""
    home: str = field(compare=False)
    """The namespace of optcompat whose classes read their arguments as this era did."""
    global_clipnorm: bool = field(default=False, compare=False)
    """`clipnorm` is the norm over all gradients, and is applied before `clipvalue`."""
    sparse_as_dense: bool = field(default=False, compare=False)
    """A sparse gradient is treated as a dense one."""
    ignores_lr: bool = field(default=False, compare=False)
    """`lr=` is accepted and has no effect."""
    epsilon: float | None = field(default=None, compare=False)
    """The optimizers' default epsilon, where it is not 1e-7."""

    @property
    def standalone(self) -> bool:
        """Whether this is the `keras` package from before it became TensorFlow's."""
        return self.family is Family.STANDALONE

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
    global_clipnorm=True,
    sparse_as_dense=True,
)
KERAS23 = replace(KERAS22, name="keras2.3", title="standalone Keras 2.3", home="optcompat.keras23")
TF210 = Era(
    "tf2.10", "OptimizerV2: tf.keras 1.15 to 2.10, and `optimizers.legacy`", Family.V2, "optcompat"
)
TF215 = Era(
    "tf2.15",
    "the optimizers of tf.keras 2.11 to 2.15",
    Family.NEW,
    "optcompat.experimental",
    ignores_lr=True,
)

EVERY_ERA = (KERAS22, KERAS23, TF210, TF215)
STANDALONE = (KERAS22, KERAS23)
TF_KERAS = (TF210, TF215)
ERAS = {era.name: era for era in EVERY_ERA}
DEFAULT_ERA = TF210.name

# For each package, the first release of each era. None stands for Keras 3.
_FIRST_RELEASES: Mapping[str, Mapping[Version, Era | None]] = {
    "keras": {
        (): replace(KERAS22, epsilon=1e-8),
        (2, 1, 3): KERAS22,
        (2, 3): KERAS23,
        (2, 4): TF210,
        (2, 11): TF215,
        (3,): None,
    },
    "tensorflow": {(): KERAS22, (1, 14): TF210, (2, 11): TF215, (2, 16): None},
}


def era_of_release(package: str, version: Version) -> Era | None:
    """The era of a release of `keras` or `tensorflow`; None if it has Keras 3."""
    starts = _FIRST_RELEASES[package]
    return starts[max(first for first in starts if first <= version)]


def era_of_family(family: Family) -> Era:
    """The first era whose optimizers are of this family."""
    return next(era for era in EVERY_ERA if era.family is family)


@dataclass(frozen=True)
class Release:
    """The Keras that wrote a file, as the file's `keras_version` tells it."""

    version: Version
    """tf.keras up to 2.2 says 2.2.4-tf or 2.3.0-tf; 2.3 and 2.4 say 2.4.0."""
    marked_tf: bool = False
    """Whether the version ends in `-tf`."""

    @classmethod
    def parse(cls, text: str | None) -> "Release":
        """A file that does not tell is taken to be from tf.keras 2.4."""
        found = re.match(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?", text or "")
        if found is None:
            return cls((2, 4, 0))
        return cls(tuple(int(part or 0) for part in found.groups()), "tf" in found.string)

    @property
    def era(self) -> Era | None:
        """None for Keras 3."""
        if self.marked_tf:  # 2.1.6-tf is TensorFlow 1.12, and 2.2.4-tf is 1.13 to 2.1.
            return TF210 if self.version >= (2, 2, 4) else KERAS22
        return era_of_release("keras", self.version)

    @property
    def standalone(self) -> bool:
        return not self.marked_tf and self.era in STANDALONE

"""What a file records of the shims under which Keras 3 wrote it. Only the standard library.

Such a file names Keras 3's own layers, while the shims made them compute as in Keras 2.
"""

import json
from dataclasses import dataclass

from optcatalog.eras import Era, era_named

FILE = "optmigrate.json"
"""Holds the stamp in a `.keras` zip and in a folder."""
ATTRIBUTE = "optmigrate"
"""Holds the stamp in an HDF5 file."""
NODE = "_optmigrate_era_"
"""With the era after it, the name of an empty child of a checkpoint's root."""


@dataclass(frozen=True)
class Stamp:
    era: Era | None = None
    """None if no shim was on."""
    shims: frozenset[str] = frozenset()
    variables: str | None = None
    """In a folder: the digest of the SavedModel's `variables.index` that was written with it."""

    def as_text(self) -> str:
        era = self.era and self.era.spelling
        return json.dumps({"era": era, "shims": sorted(self.shims), "variables": self.variables})

    @classmethod
    def parse(cls, text: str | bytes) -> "Stamp":
        fields = json.loads(text)
        era = era_named(fields["era"]) if fields["era"] else None
        return cls(era, frozenset(fields["shims"]), fields.get("variables"))

    def covers(self, other: "Stamp") -> bool:
        """Whether these shims make a model compute as the other's did."""
        same_era = self.era and other.era and self.era.traits == other.era.traits
        return other.era is None or bool(same_era and self.shims >= other.shims)

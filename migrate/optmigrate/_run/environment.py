"""What `run` changes before the program starts, also in the processes that it spawns."""

import multiprocessing.spawn
import os
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

import optcompat
from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optmigrate._run import loading, saving


@dataclass(frozen=True)
class Environment:
    era: Era
    allow_code: bool

    def enter(self) -> Patches:
        """Returns the changes made beyond `optcompat.install`."""
        optcompat.install(self.era.spelling)
        # These choose their Keras at first use, and the script may yet set TF_USE_LEGACY_KERAS.
        for root in (tf, tf.compat.v1, tf.compat.v2):
            for name in ("keras", "initializers", "losses", "metrics", "optimizers"):
                hasattr(getattr(root, name, None), "get")
        patches = Patches()
        loading.install(patches, self.era, allow_code=self.allow_code)
        saving.install(patches, self.era)
        prepare = multiprocessing.spawn.get_preparation_data

        def for_a_child(name: str) -> dict[str, Any]:
            # A spawned process imports the script afresh, and would get Keras 3's own optimizers.
            # It unpickles this data first, and unpickling an Environment enters it.
            os.environ.pop("TF_USE_LEGACY_KERAS", None)
            return {**prepare(name), "optmigrate": self}

        patches.set(multiprocessing.spawn, get_preparation_data=for_a_child)
        return patches

    def __reduce__(self) -> tuple[Any, ...]:
        return _enter_in_child, (self.era, self.allow_code)


def _enter_in_child(era: Era, allow_code: bool) -> None:
    Environment(era, allow_code).enter()

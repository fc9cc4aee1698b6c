"""What `run` changes before the program starts, also in the Python processes that it starts."""

from dataclasses import dataclass

import tensorflow as tf

import optcompat
from optcatalog.eras import Era
from optcompat._shims import Installation, era_for, pass_on, undone_with_the_shims
from optmigrate._run import loading, saving


@dataclass(frozen=True)
class Environment:
    era: Era
    allow_code: bool

    def enter(self) -> Installation:
        installation = optcompat.install(self.era.spelling)
        # These choose their Keras at first use, and the script may yet set TF_USE_LEGACY_KERAS.
        for root in (tf, tf.compat.v1, tf.compat.v2):
            for name in ("keras", "initializers", "losses", "metrics", "optimizers"):
                hasattr(getattr(root, name, None), "get")
        patches = undone_with_the_shims()
        loading.install(patches, self.era, allow_code=self.allow_code)
        saving.install(patches, self.era)
        pass_on(then=f"{__name__}:enter_in_child", options={"allow_code": self.allow_code})
        return installation


def enter_in_child(allow_code: bool) -> None:
    Environment(era_for(None), allow_code).enter()

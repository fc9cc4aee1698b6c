"""Keras 3 calls only `reset_state`, and so would put zeros where a metric's own reset does not."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat.legacy.metrics import by_reset_states


def install(patches: Patches, era: Era) -> None:
    def on_subclass(cls: Any, **kwargs: Any) -> None:
        super(keras.Metric, cls).__init_subclass__(**kwargs)
        if "reset_states" in vars(cls) and "reset_state" not in vars(cls):
            cls.reset_state = by_reset_states

    patches.set(keras.Metric, __init_subclass__=classmethod(on_subclass))

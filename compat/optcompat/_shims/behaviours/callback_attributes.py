"""A callback may assign `self.model`, and need not call `super().__init__()`."""

import keras

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches

Callback = keras.callbacks.Callback


def install(patches: Patches, era: Era) -> None:
    model = Callback.model.setter(lambda callback, model: setattr(callback, "_model", model))
    patches.set(Callback, model=model, _model=None, params=None, validation_data=None)

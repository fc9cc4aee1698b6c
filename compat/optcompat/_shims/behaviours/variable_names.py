"""A model's variables as legacy code looks at them.

Scripts pick the variables to train or to decay with tests like `"head" in v.name`. Keras 3's name
is just `kernel`, so those tests would fail without a sound.
"""

import sys
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core.optimizer import Optimizer
from optcompat._lookup import Keras3Optimizer
from optcompat._shims.patches import Patches

_WRITTEN_FOR_KERAS3 = {"keras", "keras_hub", "keras_cv", "keras_nlp", "optcompat", "optmigrate"}


def install(patches: Patches, era: Era) -> None:
    if not ON_TENSORFLOW:
        return
    short_name = keras.Variable.name.fget

    def name(variable: Any) -> str:
        # Code for Keras 3 builds further names from this one, which then must hold no slash.
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__", "").partition(".")[0] not in _WRITTEN_FOR_KERAS3:
            asker, inner = caller.f_locals.get("self"), engine.native(variable)
            stock = isinstance(asker, Keras3Optimizer) and not isinstance(asker, Optimizer)
            if not stock and inner is not variable:
                return str(inner.name)
        return str(short_name(variable))

    patches.set(keras.Variable, name=property(name), ref=lambda v: engine.native(v).ref())

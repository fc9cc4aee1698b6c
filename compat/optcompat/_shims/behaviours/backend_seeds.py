"""`K.random_normal` and its kin use up none of NumPy's random numbers.

They take their seed from NumPy. Standalone Keras did that while the model was built; Keras 3 does
it in the first step, and so changes which batches a seeded training loop draws after it.
"""

from types import SimpleNamespace

import numpy as np

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_backend
from optcompat._model import seeds


def install(patches: Patches, era: Era) -> None:
    random = SimpleNamespace(randint=lambda high: seeds.from_numpy().randrange(int(high)))
    patches.replace(legacy_backend, np=SimpleNamespace(**{**vars(np), "random": random}))

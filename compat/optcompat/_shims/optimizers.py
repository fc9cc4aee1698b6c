"""`keras.optimizers`, holding the classes of the program's era."""

from optcatalog.eras import KERAS22, KERAS23, TF210, TF215, Era
from optcompat import experimental, keras22, keras23
from optcompat._algorithms import CLASSES
from optcompat._core.optimizer import Optimizer
from optcompat._hooks.patches import Patches
from optcompat._lookup import LEGACY, serialize
from optcompat._protocols import keras3
from optcompat._shims.modules import submodules

LOOKUPS = {
    KERAS22: keras22._LOOKUP,
    KERAS23: keras23._LOOKUP,
    TF210: LEGACY,
    TF215: experimental._LOOKUP,
}


def install(patches: Patches, era: Era) -> None:
    lookup = LOOKUPS[era]
    for package in submodules("optimizers"):
        patches.set(package, **{**CLASSES, **lookup.classes}, Optimizer=Optimizer)
        patches.set(package, get=lookup.get, deserialize=lookup.deserialize, serialize=serialize)
    patches.prepend(Optimizer._protocols, keras3.PROTOCOL)

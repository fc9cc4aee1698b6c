"""An initializer without a seed gives other values each time that it is used.

So it was up to TensorFlow 2.9. In Keras 3, all layers of one shape that share it start out equal.
"""

from typing import Any

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import RandomInitializer, make_default_seed


def _afresh(stock: Stock, initializer: Any, *args: Any, **kwargs: Any) -> Any:
    if getattr(initializer, "_init_seed", 0) is None:
        if vars(initializer).get("_seed_is_used"):
            initializer.seed = make_default_seed()
        initializer._seed_is_used = True
    return stock(initializer, *args, **kwargs)


def install(patches: Patches, era: Era) -> None:
    if era.has(Trait.UNSEEDED_INITIALIZER_REPEATS):
        return
    for cls in RandomInitializer.__subclasses__():
        if "__call__" in vars(cls):
            patches.wrap(cls, "__call__")(_afresh)

"""Initial weights and dropout follow the seed that the era's programs set.

That is NumPy's for standalone Keras and TensorFlow's for tf.keras. Keras 3 follows Python's.
"""

from types import SimpleNamespace

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._keras import seed_generator
from optcompat._model import seeds


def install(patches: Patches, era: Era) -> None:
    pythons, tensorflows = seed_generator.python_random, seeds.FromTensorFlow()

    def randint(low: int, high: int) -> int:
        source = (
            seeds.from_numpy() if era.has(Trait.SEEDS_FROM_NUMPY) else tensorflows.get() or pythons
        )
        return int(source.randint(low, high))

    patches.replace(seed_generator, python_random=SimpleNamespace(randint=randint))

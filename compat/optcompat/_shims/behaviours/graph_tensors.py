"""What is computed from a variable or by chance outside a model is computed at every step."""

from optcatalog.eras import Era
from optcompat._graph import formulas
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    formulas.record(patches)

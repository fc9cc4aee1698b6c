"""What is computed from a variable or by chance outside a model is computed at every step."""

from optcatalog.eras import Era
from optcompat._shims.patches import Patches
from optcompat._symbolic import formulas


def install(patches: Patches, era: Era) -> None:
    formulas.record(patches)

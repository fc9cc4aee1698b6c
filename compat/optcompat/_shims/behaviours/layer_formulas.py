"""The formulas and the declared types of some plain layers."""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers import changes


def install(patches: Patches, era: Era) -> None:
    changes.apply(patches, era, "layer_formulas")

"""The defaults of the recurrent layers."""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers import changes


def install(patches: Patches, era: Era) -> None:
    changes.apply(patches, era, "recurrent_defaults")

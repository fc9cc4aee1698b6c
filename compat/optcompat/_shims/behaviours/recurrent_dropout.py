"""Which steps and gates of an LSTM or GRU share a mask of dropout."""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._layers import changes


def install(patches: Patches, era: Era) -> None:
    changes.apply(patches, era, "recurrent_dropout")

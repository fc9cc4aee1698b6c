"""Up to Keras 2.2, the hinge losses took a label of 0 as 0. Keras 3 turns it into -1."""

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches
from optcompat._keras import losses_module


def install(patches: Patches, era: Era) -> None:
    # Every spelling of the hinges, as a loss or as a metric, goes through this function.
    patches.replace(losses_module, convert_binary_labels_to_hinge=lambda labels: labels)

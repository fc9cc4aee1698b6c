"""Up to Keras 2.2, the hinge losses took a label of 0 as 0. Keras 3 turns it into -1."""

from keras.src.losses import losses

from optcatalog.eras import Era
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    patches.set(losses, convert_binary_labels_to_hinge=lambda labels: labels)

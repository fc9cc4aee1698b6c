"""Names that files give to themselves, to layers and to weights. Only the standard library."""

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
MODEL_SUFFIXES = (*HDF5_SUFFIXES, ".keras")
MOVING_STATISTICS = ("moving_mean", "moving_variance")
NEVER_TRAINED = (*MOVING_STATISTICS, "mean", "variance", "count")
"""The weights of BatchNormalization and Normalization that get no gradient."""
LOOKUP_LAYERS = ("TextVectorization", "StringLookup", "IntegerLookup")
WITH_WEIGHTS = "layer_with_weights-"
"""A checkpoint calls the layers of a Sequential or Functional model `layer_with_weights-0`, ..."""


def unnumbered(name: str) -> str:
    """Without the `_2` that TensorFlow and Keras add to a name that is taken."""
    stem, mark, number = name.rpartition("_")
    return stem if mark and number.isdecimal() else name


def number_of(name: str) -> int:
    """2 for `dense_2`, and -1 for `dense`, which came before any numbered name."""
    return -1 if name == unnumbered(name) else int(name.rpartition("_")[2])

"""Keras 2's source modules, from which programs imported."""

from optcatalog.api.rows import Moved

ROWS = (Moved("keras.layers.advanced_activations", "keras.layers"),)

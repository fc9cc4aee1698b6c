"""The switches that Keras 2 kept for the whole process."""

from dataclasses import dataclass


@dataclass
class _State:
    fixed: bool | None = None
    """What `K.set_learning_phase` was given."""
    graph_mode: bool = False
    """The program was written for TensorFlow 1's graph, where nothing ran until it was fetched."""
    layer_updates: bool = True
    """Whether layers move their statistics. `K.function` did so only if given `model.updates`."""
    debiased_averages: bool = False
    """Whether `K.moving_average_update` corrects for a start at zero, as in Keras 2.2."""


state = _State()

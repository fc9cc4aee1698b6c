"""The switches that Keras 2 kept for the whole process."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from optcatalog.eras import Era

if TYPE_CHECKING:
    from optcompat._shims.children import Inheritance


@dataclass
class _State:
    era: Era | None = None
    """What `install` or `enable` was given."""
    inheritance: "Inheritance | None" = None
    """What child processes are told."""
    is_inherited: bool = False
    """Whether the era is the parent process's."""
    fixed: bool | None = None
    """What `K.set_learning_phase` was given."""
    graph_mode: bool = False
    """The program was written for TensorFlow 1's graph, where nothing ran until it was fetched."""
    layer_updates: bool = True
    """Whether layers move their statistics. `K.function` did so only if given `model.updates`."""
    debiased_averages: bool = False
    """Whether `K.moving_average_update` corrects for a start at zero, as in Keras 2.2."""


state = _State()


def followed(era: Era) -> Era:
    """The era, as the release of it that `install` or `enable` was given."""
    return state.era if state.era is not None and state.era == era else era

"""The most used optimizers of TensorFlow Addons, on any backend and without Addons."""

from optcompat._algorithms.addons.lamb import LAMB
from optcompat._algorithms.addons.lookahead import Lookahead
from optcompat._algorithms.addons.rectified_adam import RectifiedAdam
from optcompat._algorithms.addons.weight_decay import (
    SGDW,
    AdamW,
    DecoupledWeightDecayExtension,
    extend_with_decoupled_weight_decay,
)

__all__ = [
    "LAMB",
    "SGDW",
    "AdamW",
    "DecoupledWeightDecayExtension",
    "Lookahead",
    "RectifiedAdam",
    "extend_with_decoupled_weight_decay",
]

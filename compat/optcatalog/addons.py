"""The optimizers of TensorFlow Addons that `optcompat.addons` has too."""

PACKAGE = "tensorflow_addons"
PREFIX = "Addons>"
"""Before a class's name in a saved config."""

FILES = {
    "AdamW": "weight_decay_optimizers",
    "SGDW": "weight_decay_optimizers",
    "DecoupledWeightDecayExtension": "weight_decay_optimizers",
    "extend_with_decoupled_weight_decay": "weight_decay_optimizers",
    "LAMB": "lamb",
    "RectifiedAdam": "rectified_adam",
    "Lookahead": "lookahead",
}
"""Each name, with its file in `tensorflow_addons.optimizers`."""

_EXCLUSIONS = "exclude_from_weight_decay"
NOT_IN_VARIABLES = {
    "AdamW": ("epsilon", _EXCLUSIONS),
    "SGDW": ("nesterov", _EXCLUSIONS),
    "LAMB": ("epsilon", _EXCLUSIONS, "exclude_from_layer_adaptation"),
    "RectifiedAdam": ("epsilon",),
}
"""The settings that a checkpoint lacks. Lookahead's checkpoint lacks even its inner class."""

"""The optimizer classes: each file here defines one `CLASS`, and is found by being here."""

import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any

from optcatalog.optimizers._description import OptimizerClass, Signature

__all__ = ["OptimizerClass", "Signature"]

_FILES = [
    importlib.import_module(f"{__name__}.{file.name}")
    for file in pkgutil.iter_modules(__path__)
    if not file.name.startswith("_")
]
KNOWN_CLASSES: dict[str, OptimizerClass] = {file.CLASS.name: file.CLASS for file in _FILES}
CLASSES = {name: row for name, row in KNOWN_CLASSES.items() if "tf2.10" in row.signatures}
"""The eight classes of OptimizerV2."""
NEW_LAYOUTS = {name: row.layout for name, row in KNOWN_CLASSES.items()}
TRAIN_CLASSES = {old.name: old for row in CLASSES.values() if (old := row.in_tf_train)}

CLIPPING = ("global_clipnorm", "clipnorm", "clipvalue")
"""Where a class takes only one of these limits, the first that is set is kept."""
SHARED_SETTINGS: Mapping[str, Any] = {
    "decay": 0.0,
    "clipnorm": None,
    "clipvalue": None,
    "global_clipnorm": None,
    "weight_decay": None,
    "use_ema": False,
    "ema_momentum": 0.99,
    "ema_overwrite_frequency": None,
}
"""The settings that belong to no one class, with their defaults."""
STANDALONE_FLAGS = ("sparse_as_dense", "clip_norm_first")
"""The keywords that make optcompat's classes behave as standalone Keras's did."""
EMA_SLOT = "average"
EMA_LIST = "_model_variables_moving_average"
FACTORED_SLOTS = frozenset({"r", "c"})
"""Adafactor's slots, which do not have their variable's shape."""
NEVER_NEGATIVE = frozenset({"v", "vhat", "rms", "accumulator", "accum_grad", "accum_var"})


def class_named(name: str) -> str:
    """`Adam` for `adam` or `ADAM`. A name that is no built-in class stays as it is."""
    return next((known for known in KNOWN_CLASSES if known.lower() == name.lower()), name)

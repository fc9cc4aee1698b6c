"""The optimizer classes: each file here defines one `CLASS`, and is found by being here."""

import importlib
import pkgutil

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
EMA_SLOT = "average"
EMA_LIST = "_model_variables_moving_average"
FACTORED_SLOTS = frozenset({"r", "c"})
"""Adafactor's slots, which do not have their variable's shape."""
NEVER_NEGATIVE = frozenset({"v", "vhat", "rms", "accumulator", "accum_grad", "accum_var"})

"""Unexported TensorFlow names that have moved since 2.10.

Many subclasses began as a copy of a built-in class, and import what TensorFlow's own source did.
"""

import importlib
from operator import attrgetter

from optcompat._shims.patches import Patches

# Under `tensorflow.python`: each module's lost names, with their exported equals.
_MOVED = {
    "ops.control_flow_ops": {
        "Assert": "debugging.Assert",
        "case": "compat.v1.case",
        "cond": "compat.v1.cond",
        "switch_case": "switch_case",
        "while_loop": "compat.v1.while_loop",
    },
    "ops.array_ops": {"stack": "stack", "unstack": "unstack"},
    "framework.ops": {
        "IndexedSlices": "IndexedSlices",
        "Tensor": "Tensor",
        "convert_to_tensor_v2": "convert_to_tensor",
        "convert_to_tensor_v2_with_dispatch": "convert_to_tensor",
    },
}
# Under `tensorflow.python`: each lost module, with the one that now has its names.
_RENAMED = {
    "distribute.distribution_strategy_context": "distribute.distribute_lib",
    "training.gen_training_ops": "ops.gen_training_ops",
    "training.tracking.base": "trackable.base",
    "training.training_ops": "ops.gen_training_ops",
}


def install(patches: Patches) -> None:
    import tensorflow as tf

    for name, moved in _MOVED.items():
        module = importlib.import_module(f"tensorflow.python.{name}")
        lost = {old: attrgetter(new)(tf) for old, new in moved.items() if old not in vars(module)}
        patches.set(module, **lost)
    for old, new in _RENAMED.items():
        members = vars(importlib.import_module(f"tensorflow.python.{new}"))
        patches.module(
            f"tensorflow.python.{old}", {k: v for k, v in members.items() if k[:2] != "__"}
        )

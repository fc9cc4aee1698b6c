"""Unexported TensorFlow names that have moved since 2.10.

Many optimizers began as a copy of a built-in class, and import what TensorFlow's own source did.
"""

from optcatalog.api.rows import Moved

# From below `tensorflow.python`, to below `tensorflow`.
_MOVED = {
    "ops.control_flow_ops.Assert": "debugging.Assert",
    "ops.control_flow_ops.case": "compat.v1.case",
    "ops.control_flow_ops.cond": "compat.v1.cond",
    "ops.control_flow_ops.switch_case": "switch_case",
    "ops.control_flow_ops.while_loop": "compat.v1.while_loop",
    "ops.array_ops.stack": "stack",
    "ops.array_ops.unstack": "unstack",
    "framework.ops.IndexedSlices": "IndexedSlices",
    "framework.ops.Tensor": "Tensor",
    "framework.ops.convert_to_tensor_v2": "convert_to_tensor",
    "framework.ops.convert_to_tensor_v2_with_dispatch": "convert_to_tensor",
    "distribute.distribution_strategy_context": "python.distribute.distribute_lib",
    "training.gen_training_ops": "python.ops.gen_training_ops",
    "training.tracking.base": "python.trackable.base",
    "training.training_ops": "python.ops.gen_training_ops",
}

ROWS = tuple(Moved(f"tensorflow.python.{old}", f"tensorflow.{new}") for old, new in _MOVED.items())

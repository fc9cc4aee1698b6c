"""The unexported parts of Keras 3 that the shims for layers and symbolic tensors use."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from keras.src.backend.common import global_state

# Each name with its module under `keras.src`. They are imported when asked for, so that one that
# Keras moves breaks only the shims that use it.
MODULES = {
    "ALL_OBJECTS_DICT": "activations",
    "CallContext": "layers.layer",
    "Functional": "models.functional",
    "Merge": "layers.merging.base_merge",
    "SymbolicArguments": "ops.symbolic_arguments",
    "Tracker": "utils.tracking",
    "any_symbolic_tensors": "backend.common.keras_tensor",
    "compute_output_spec": "backend",
    "functional": "models",
    "get_keras_mask": "backend.common.masking",
    "in_symbolic_scope": "backend.common.symbolic_scope",
    "is_default": "utils.python_utils",
    "layer": "layers",
    "make_node_key": "ops.function",
    "naming": "utils",
    "set_keras_mask": "backend.common.masking",
}


def __getattr__(name: str) -> Any:
    if name not in MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"keras.src.{MODULES[name]}"), name)


_KERAS3_PACKAGES = {"keras", "keras_hub", "keras_cv", "keras_nlp", "optcompat", "optmigrate"}


def is_keras3_module(name: str) -> bool:
    """Whether the module is known to be written for Keras 3, so that no shim should touch it."""
    return name.partition(".")[0] in _KERAS3_PACKAGES


def is_users(layer: Any) -> bool:
    """Whether the layer's class may be written for Keras 2."""
    return not is_keras3_module(type(layer).__module__)


@contextmanager
def _global(name: str, value: Any) -> Iterator[None]:
    before = global_state.get_global_attribute(name)
    global_state.set_global_attribute(name, value)
    try:
        yield
    finally:
        global_state.set_global_attribute(name, before)


def call_context() -> Any:
    """What the layers of one call share, such as `training`. None outside a layer's call."""
    return global_state.get_global_attribute("current_call_ctx")


@contextmanager
def training_scope(training: Any) -> Iterator[None]:
    """Layers called in here inherit `training`, as from an outer layer."""
    context = __getattr__("CallContext")(entry_layer=None)
    context.training = training
    with _global("current_call_ctx", context):
        yield


@contextmanager
def outside_any_call() -> Iterator[None]:
    """Leave the layer's call and Keras's shape inference, in which variables get no values."""
    with (
        _global("current_call_ctx", None),
        _global("stateless_scope", None),
        _global("symbolic_scope", None),
    ):
        yield


def node_of(tensor: Any) -> Any:
    """The call that made a symbolic tensor, or None for one that has to be fed."""
    operation, index, _ = getattr(tensor, "_keras_history", (None, 0, 0))
    node = None if operation is None else operation._inbound_nodes[index]
    return None if node is None or node.is_input else node


def nodes_between(targets: list[Any], known: Any) -> tuple[list[Any], list[Any]]:
    """The calls that lead to `targets` from tensors whose ids are `known`, earliest first.

    The second list holds the inputs that are needed too, and are not known.
    """
    order, unfed, seen = [], [], set()
    stack = [(tensor, False) for tensor in reversed(targets)]
    while stack:
        tensor, inputs_done = stack.pop()
        if id(tensor) in known:
            continue
        node = node_of(tensor)
        if node is None:
            unfed.append(tensor)
        elif inputs_done:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack.append((tensor, True))
            stack += [(earlier, False) for earlier in reversed(node.input_tensors)]
    return order, unfed

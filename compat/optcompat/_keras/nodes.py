"""From a symbolic tensor back to the calls that made it."""

from typing import Any

import keras

from optcompat._keras import SymbolicArguments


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


def forget_argument(outputs: Any, name: str) -> None:
    """Take a keyword out of the recorded call that made these symbolic tensors."""
    node = node_of(keras.tree.flatten(outputs)[0])
    if node is not None and name in node.arguments.kwargs:
        kwargs = {key: value for key, value in node.arguments.kwargs.items() if key != name}
        node.arguments = SymbolicArguments(*node.arguments.args, **kwargs)

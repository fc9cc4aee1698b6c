"""An object checkpoint: the source's own graph, with each legacy optimizer's part replaced."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

from optmigrate._errors import DestinationError
from optmigrate._formats.destinations.tf_keras import order, successor
from optmigrate._formats.parsing.bundle import GRAPH_KEY, open_bundle
from optmigrate._formats.parsing.scratch import Scratch
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.state import Family, SavedOptimizer, SavedState, Tensor

SHARD_BYTES = 32 << 20
"""TensorFlow writes a shard in one call, so a shard ends as soon as it has this much."""
_VALUE = "VARIABLE_VALUE"


class _Graph:
    """The object graph under edit, and the array behind each key that it names."""

    def __init__(self, saved: SavedState) -> None:
        assert saved.prefix
        self.tensors = dict(open_bundle(saved.prefix, Scratch()).tensors)
        self.proto = TrackableObjectGraph.FromString(self.tensors.pop(GRAPH_KEY).read().item())

    def empty(self, node: Any, keep: Sequence[str] = ()) -> None:
        """Remove all that is below `node`. Nodes stay, as others are known by their numbers."""
        kept = [(c.local_name, c.node_id) for c in node.children if c.local_name in keep]
        below = [child.node_id for child in node.children if child.local_name not in keep]
        below += [slot.slot_variable_node_id for slot in node.slot_variables]
        for attribute in node.attributes:
            self.tensors.pop(attribute.checkpoint_key, None)
        node.Clear()
        for number in below:
            if not self._is_shared(number):
                self.empty(self.proto.nodes[number])
        for name, number in kept:
            node.children.add(local_name=name, node_id=number)

    def _is_shared(self, number: int) -> bool:
        """A learning rate can be the user's own variable, saved under its own name too."""
        return any(child.node_id == number for child in self.proto.nodes[0].children)

    def add(self, parent: Any, name: str, numbers: Sequence[int] = ()) -> int:
        """A new child of `parent`, which is a list of the nodes `numbers`."""
        node = self.proto.nodes.add()
        node.has_checkpoint_values.value = parent.has_checkpoint_values.value = True
        for index, number in enumerate(numbers):
            node.children.add(local_name=str(index), node_id=number)
        parent.children.add(local_name=name, node_id=len(self.proto.nodes) - 1)
        return len(self.proto.nodes) - 1

    def add_variable(self, parent: Any, path: str, full_name: str, value: Tensor) -> int:
        number = self.add(parent, path.rpartition("/")[2])
        key = f"{path}/.ATTRIBUTES/{_VALUE}".lstrip("/")
        self.proto.nodes[number].attributes.add(
            name=_VALUE, full_name=full_name, checkpoint_key=key
        )
        self.tensors[key] = value
        return number


def write_checkpoint(
    saved: SavedState,
    prefix: Path,
    optimizers: Sequence[SavedOptimizer],
    built: Any,
    transfer: Transfer,
) -> list[str]:
    graph, notes = _Graph(saved), []
    kept = {optimizer.path: optimizer for optimizer in optimizers}
    # A SavedModel can describe an optimizer that has no variables yet, and so no node.
    for path, number in ((one.path, one.node.number) for one in saved.optimizers if one.node):
        node, optimizer = graph.proto.nodes[number], kept.get(path)
        if optimizer is None:
            graph.empty(node)
        elif optimizer.family is Family.NEW:
            notes.append(f"`{path}` is a 2.11+ optimizer already, and was copied as it is.")
        else:
            trained = order.trained_variables(saved, optimizer, built, notes)
            graph.empty(node, keep=["loss_scale"])
            notes += _add_optimizer(graph, node, optimizer, trained)
    _save(prefix, graph.proto.SerializeToString(), graph.tensors, transfer)
    return notes


def _add_optimizer(
    graph: _Graph, node: Any, optimizer: SavedOptimizer, trained: Sequence[Tensor]
) -> list[str]:
    def add_scalar(attribute: str, name: str, value: float, dtype: Any = "float32") -> int:
        tensor = successor.scalar(name, value, dtype)
        return graph.add_variable(node, f"{optimizer.path}/{attribute}", name, tensor)

    rate, steps = successor.arguments(optimizer)["learning_rate"], optimizer.iterations or 0
    variables = graph.proto.nodes[graph.add(node, "_variables")]
    counter = add_scalar("_iterations", "iteration", steps, "int64")
    variables.children.add(local_name="0", node_id=counter)
    if isinstance(rate, int | float) and "learning_rate" not in optimizer.assumed:
        add_scalar("_learning_rate", "learning_rate", rate)
    else:  # Only a schedule has this variable, which it assigns before each step.
        add_scalar("_current_learning_rate", "current_learning_rate", 0.0)
    listed, notes = successor.entries(optimizer, trained)
    if optimizer.has_momentum_product and trained:
        add_scalar("_u_product", "Variable", optimizer.scalars["momentum_cache"], trained[0].dtype)
    lists: dict[str, list[int]] = {}
    for index, entry in enumerate(listed, 1):
        path, name = f"{optimizer.path}/_variables/{index}", f"{optimizer.class_name}/{entry.name}"
        number = graph.add_variable(variables, path, name, entry.value)
        lists.setdefault(entry.attribute, []).append(number)
    for attribute, numbers in lists.items():
        graph.add(node, attribute, numbers)
    scaled = " in a LossScaleOptimizer" if optimizer.loss_scale else ""
    notes.append(
        f"Restore `{optimizer.path}` into {successor.constructor(optimizer)}{scaled}. "
        "Of these settings, the new checkpoints hold only a constant learning rate."
    )
    return notes + successor.differences(optimizer, trained)


def _save(prefix: Path, graph: bytes, tensors: Mapping[str, Tensor], transfer: Transfer) -> None:
    parts: list[str] = []
    shard, size = {GRAPH_KEY: tf.constant(graph)}, 0

    def flush() -> None:
        parts.append(f"{prefix.absolute()}.part-{len(parts)}")
        tf.raw_ops.SaveV2(
            prefix=os.fsencode(parts[-1]),
            tensor_names=list(shard),
            shape_and_slices=[""] * len(shard),
            tensors=list(shard.values()),
        )
        shard.clear()

    try:
        with tf.device("CPU"):
            for key, tensor in tensors.items():
                if size >= SHARD_BYTES:
                    flush()
                    size = 0
                dtype = tf.string if tensor.dtype.hasobject else None
                shard[key] = tf.constant(transfer.read(tensor), dtype)
                size += tensor.nbytes
            flush()
            tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=list(map(os.fsencode, parts)),
                destination_prefix=os.fsencode(prefix.absolute()),
                delete_old_dirs=False,
            )
    except tf.errors.OpError as error:
        reason = error.message.rpartition(";")[2].partition("[Op:")[0].strip()
        raise DestinationError(
            f"{prefix.name} could not be written: {reason}.",
            "Check that its folder is writable and has free space.",
        ) from error
    for part in parts:
        Path(f"{part}.index").unlink(missing_ok=True)

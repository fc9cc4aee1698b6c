"""Object checkpoints: `tf.train.Checkpoint`, `save_weights`, and a SavedModel's variables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from optcatalog.eras import era_named
from optcatalog.optimizers import CLASSES, EMA_LIST, EMA_SLOT, NEW_LAYOUTS, TRAIN_CLASSES
from optcatalog.stored_format import CHECKPOINT_MARK, SLOTS_NODE, SLOTS_OWNER
from optmigrate._formats.parsing.bundle import GRAPH_KEY, Bundle
from optmigrate._saved import slots_by_name, stamp
from optmigrate._saved.configs import check_version
from optmigrate._saved.names import unnumbered
from optmigrate._saved.notes import Unused
from optmigrate._saved.state import (
    Family,
    Format,
    Layout,
    LossScale,
    Node,
    SavedOptimizer,
    SavedState,
    Tensor,
    step_count,
)

_METRIC = re.compile(r"(^|/)((layer_)?metrics/\d+|keras_api/(layer_)?metrics)/")
_SCOPES_OF_NO_OPTIMIZER = ("training", "cond", "StatefulPartitionedCall")


def read(bundle: Bundle) -> tuple[SavedState, list[Node]]:
    """The state, and the nodes by their numbers."""
    from tensorflow.core.protobuf.trackable_object_graph_pb2 import TrackableObjectGraph

    graph = TrackableObjectGraph.FromString(bundle.tensors[GRAPH_KEY].read().item())
    nodes = [Node(number=number) for number in range(len(graph.nodes))]
    slots: dict[Node, slots_by_name.Slots] = {}
    for node, proto in zip(nodes, graph.nodes, strict=True):
        node.children = {child.local_name: nodes[child.node_id] for child in proto.children}
        for attribute in proto.attributes:
            if attribute.name == "VARIABLE_VALUE":
                tensor = bundle.tensors[attribute.checkpoint_key]
                node.tensor = replace(tensor, name=attribute.full_name)
            elif attribute.name != "OBJECT_CONFIG_JSON":
                key = attribute.checkpoint_key
                keys = (key + suffix for suffix in ("", "-keys", "-values", "_STATE"))
                node.opaque += tuple(key for key in keys if key in bundle.tensors)
    for node, proto in zip(nodes, graph.nodes, strict=True):
        found = [
            (
                slot.slot_name,
                nodes[slot.original_variable_node_id],
                nodes[slot.slot_variable_node_id],
            )
            for slot in proto.slot_variables
        ]
        for name in [name for name in node.children if name.startswith(SLOTS_NODE)]:
            group = node.children.pop(name).children
            found += [
                (n, group[SLOTS_OWNER], slot) for n, slot in group.items() if n != SLOTS_OWNER
            ]
        for name, owner, slot in found:
            if owner.tensor and slot.tensor:
                slots.setdefault(node, {}).setdefault(name, {})[owner.tensor] = slot.tensor

    written = _taken_stamp(nodes[0])
    places = {node: path for path, node in nodes[0].walk()}
    holders = [n for n in places if n in slots or _is_new(n) or _is_v2(n)]
    holders = [node for node in holders if node in slots or not _is_group(node, holders)]
    inner = {child for node in holders for child in node.children.values() if child is not node}
    holders = [node for node in holders if node not in inner]
    owned = {tensor for node in holders for tensor in _own_tensors(node)}
    totals = _metric_totals(places)
    weights = [n.tensor for n in places if n.tensor and n.tensor not in owned]
    skipped = {tensor: Unused.METRIC_TOTAL for tensor in weights if tensor in totals}
    weights = [tensor for tensor in weights if tensor not in skipped]
    placed = {node.tensor.key for node in nodes if node.tensor}
    for key, tensor in bundle.tensors.items():
        if key not in placed and key != GRAPH_KEY and not key.endswith("OBJECT_CONFIG_JSON"):
            skipped[tensor] = Unused.NOT_A_VARIABLE

    index = slots_by_name.WeightIndex(weights)
    saved = SavedState(
        bundle.prefix,
        Format.CHECKPOINT,
        Layout.GRAPH,
        bundle.files,
        # TensorFlow 2.3 can save `_inbound_nodes` too, but numbers its layers as Keras 2 does.
        by_keras3=not written
        and any("_inbound_nodes" in node.children for node in nodes)
        and not any("layer-0" in node.children or "keras_api" in node.children for node in nodes),
        weights=tuple(weights),
        root=nodes[0],
        optimizers=tuple(
            replace(
                _new(places[node], node, index)
                if _is_new(node)
                else _v2(places[node], node, slots),
                node=node,
                loss_scale=_loss_scale(node),
                by_optcompat=_by_optcompat(bundle, node),
            )
            for node in holders
        ),
        skipped=skipped,
        prefix=bundle.plain_prefix,
        stamp=written,
    )
    return saved, nodes


def _taken_stamp(root: Node) -> stamp.Stamp | None:
    name = next((name for name in root.children if name.startswith(stamp.NODE)), None)
    if name is None:
        return None
    del root.children[name]
    spelling = name.removeprefix(stamp.NODE)
    return stamp.Stamp(era_named(spelling) if spelling else None)


def _variables(node: Node) -> dict[str, Tensor]:
    return {name: child.tensor for name, child in node.children.items() if child.tensor}


def _by_optcompat(bundle: Bundle, node: Node) -> bool:
    marks = [name for name in node.children if name.startswith(CHECKPOINT_MARK)]
    for mark in marks:
        check_version(bundle.prefix, mark.removeprefix(CHECKPOINT_MARK))
    return bool(marks)


def _is_new(node: Node) -> bool:
    return {"_iterations", "_variables"} <= node.children.keys()


def _is_v2(node: Node) -> bool:
    """A model can have variables with any of these names, but it has more than scalars too."""
    variables = _variables(node)
    if any(name.startswith(CHECKPOINT_MARK) for name in node.children):
        return True
    if node.children.keys() == {"global_step", "optimizer"} and "global_step" in variables:
        # Keras's wrapper around a `tf.train` optimizer.
        return variables["global_step"].leaf.startswith("iterations")
    others = node.children.keys() - variables.keys()
    return (
        len({"iter", "learning_rate", "decay"} & variables.keys()) > 1 or "beta1_power" in variables
    ) and all(name.endswith(("optimizer", "loss_scale")) or name[0] == "_" for name in others)


def _is_group(node: Node, holders: Sequence[Node]) -> bool:
    """An optimizer that hands each variable to one of several others, as larq's `CaseOptimizer`."""
    return "optimizer_0" in node.children and node.children["optimizer_0"] in holders


def _own_tensors(optimizer: Node) -> set[Tensor]:
    """Everything below an optimizer, but for the model's variables, which Keras 3's refers to."""
    below = optimizer.walk(stop=lambda name, _: name == "_trainable_variables")
    return {node.tensor for _, node in below if node.tensor}


def _metric_totals(places: Mapping[Node, str]) -> set[Tensor]:
    return {node.tensor for node, path in places.items() if node.tensor and _METRIC.search(path)}


def _loss_scale(node: Node) -> LossScale | None:
    if "dynamic_scale" in node.children:
        state, names = _variables(node), ("dynamic_scale", "step_counter")
    elif "loss_scale" in node.children:
        state, names = _variables(node.children["loss_scale"]), ("current_loss_scale", "good_steps")
    else:
        return None
    if not state.keys() >= set(names):
        return LossScale(dynamic=False)
    scale, steps = (state[name] for name in names)
    return LossScale(current_scale=float(scale.read()), good_steps=step_count(steps))


def _v2(path: str, node: Node, slots_of: Mapping[Node, slots_by_name.Slots]) -> SavedOptimizer:
    """An OptimizerV2 or `tf.train` optimizer, as one with the optimizers that it wraps."""
    chain = [n for _, n in node.walk() if n is node or n in slots_of or _is_v2(n)]
    slots = {name: column for n in chain for name, column in slots_of.get(n, {}).items()}
    variables = {name: t for n in reversed(chain) for name, t in _variables(n).items()}
    samples = [next(iter(column.items())) for column in slots.values()]
    called = {unnumbered(slot.leaf) for _, slot in samples}
    for name, train in TRAIN_CLASSES.items():
        if name in called or (name == "Adam" and "beta1_power" in variables):
            names = {"accum": train.slots[0][0], "accum_update": "accum_var"}
            slots = {names.get(name, name): column for name, column in slots.items()}
            optimizer = SavedOptimizer(path, Family.TF1, train.class_name, slots=slots)
            return slots_by_name.with_variables(optimizer, variables)

    scopes = slots_by_name.scope_names(variables.values()) + [
        unnumbered(part)
        for weight, slot in samples
        for part in slot.name.partition(weight.name or slot.name)[0].split("/")[:-1]
    ]
    candidates = slots_by_name.classes_fitting(slots, variables)
    class_name = slots_by_name.named_class(candidates, scopes)
    if not candidates:
        own = (scope for scope in scopes if scope not in (*_SCOPES_OF_NO_OPTIMIZER, *CLASSES))
        class_name = next(own, None)
        # Keras's own AdamW or Lion would not be saved as an OptimizerV2, so this is someone else's.
        if class_name in NEW_LAYOUTS:
            class_name = f"Addons>{class_name}" if class_name == "AdamW" else f"Custom>{class_name}"
    optimizer = SavedOptimizer(path, Family.V2, class_name, candidates, slots=slots)
    return slots_by_name.with_variables(optimizer, variables)


def _new(path: str, node: Node, index: slots_by_name.WeightIndex) -> SavedOptimizer:
    """An optimizer of tf.keras 2.11+ or of Keras 3, which keeps its slots in lists."""
    node = node.children.get("inner_optimizer", node)
    own = _variables(node)
    state = [t for t in node.children["_variables"].listed() if t is not own["_iterations"]]
    rate, product = own.get("_learning_rate"), own.get("_u_product")
    by_keras3 = "_trainable_variables" in node.children or rate in state
    state = [tensor for tensor in state if tensor not in (rate, product)]
    lists = {name: items for name, child in node.children.items() if (items := child.listed())}
    owners = lists.pop("_trainable_variables", [])
    lists.pop("_variables", None)
    scopes = slots_by_name.scope_names(state)
    attributes = (lists.keys() - {EMA_LIST}) | (own.keys() & {"_u_product"})
    candidates = slots_by_name.classes_listing(attributes, () if by_keras3 else scopes)
    class_name = slots_by_name.named_class(candidates, scopes if state else ())
    optimizer = SavedOptimizer(
        path,
        Family.KERAS3 if by_keras3 else Family.NEW,
        class_name if state else None,
        () if class_name else candidates,
        settings={"learning_rate": rate.read().item()} if rate else {},
        iterations=step_count(own["_iterations"]),
        scalars={"momentum_cache": product.read().item()} if product else {},
    )
    if EMA_LIST in lists:
        optimizer = replace(optimizer, settings={**optimizer.settings, "use_ema": True})
    like = class_name or next(iter(candidates), None)
    if by_keras3:
        known = {**NEW_LAYOUTS[like].lists, EMA_SLOT: EMA_LIST} if like else {}
        names = {attribute: slot for slot, attribute in known.items()}
        slots = {
            names.get(name, name): dict(zip(owners, items, strict=True))
            for name, items in lists.items()
            if len(items) == len(owners)
        }
        return replace(optimizer, slots=slots)
    tied = slots_by_name.tie_new(state, index, like)
    return replace(optimizer, slots=tied or {}, unbound=tuple(state if tied is None else ()))

"""Object checkpoints: follow the saved graph and the live objects side by side."""

import re
from collections.abc import Container, Mapping
from typing import Any

import keras

from optcompat._layers.traced import TracedLayer
from optmigrate._models.revival import ORIGIN
from optmigrate._restore.keras_private import is_optimizer
from optmigrate._restore.pairing.binding import Binding, pair_layers, same_leaf, scopes
from optmigrate._restore.pairing.keras2_view import (
    Keras2View,
    attributes,
    is_variable,
    leaf_name,
    own_variables,
)
from optmigrate._saved.names import WITH_WEIGHTS
from optmigrate._saved.state import Node, SavedState, Tensor

_ANY_LAYER = "layer-"
WITH_SEEDS = "layer_with_seeds-"
"""What `optmigrate.Checkpoint` calls a layer whose only state is that of its random numbers."""

# A SavedModel also lists every layer's variables under these names, in an order of that time.
_LISTINGS = re.compile(r"keras_api|(non_)?(trainable_)?variables|regularization_losses|signatures")
_NO_WEIGHTS = re.compile(r"(^|/)(states|_random_generator|\w*metrics?\w*|\w*tracker)/")


def seeded_layers(model: Any, view: Keras2View) -> list[Any]:
    return [
        layer for layer in view.members(model) if layer.variables and not view.has_weights(layer)
    ]


class Walker:
    def __init__(self, saved: SavedState, view: Keras2View) -> None:
        self._view = view
        self._weights = set(saved.weights)
        self._optimizers = {one.node: one for one in saved.optimizers if one.node}
        assert saved.root is not None
        self._nodes = {node.number: node for _, node in saved.root.walk()}
        self._useful = _leading_to_state(saved.root, self._optimizers)

    def bind(self, node: Node, value: Any) -> Binding:
        binding = Binding()
        self._visit(node, value, binding, set())
        if isinstance(value, keras.Layer):
            coming = {t for waiting, _ in binding.waiting for t in self.below(waiting)}
            paired = {tensor for tensor, _ in binding.pairs}
            taken = paired | coming
            binding.surplus += [tensor for tensor in self._learnt(node) if tensor not in taken]
        return binding

    def _learnt(self, node: Node) -> list[Tensor]:
        """Without the counters, the random state and a recurrent layer's carried state."""
        return [
            tensor
            for tensor, path in self.below(node).items()
            if tensor.shape and tensor.dtype.kind in "fV" and not _NO_WEIGHTS.search(path)
        ]

    def below(self, node: Node) -> dict[Tensor, str]:
        """The weights that belong to `node`, with their paths."""

        def stop(name: str, child: Node) -> object:
            return (
                child in self._optimizers or child not in self._useful or _LISTINGS.fullmatch(name)
            )

        return {n.tensor: path for path, n in node.walk(stop) if n.tensor in self._weights}

    def _visit(self, node: Node, value: Any, binding: Binding, seen: set[tuple[Node, int]]) -> None:
        if node not in self._useful or (node, id(value)) in seen:
            return
        seen.add((node, id(value)))
        if is_variable(value):
            if node.tensor:
                binding.pairs.append((node.tensor, value))
        elif is_optimizer(value) and node in self._optimizers:
            binding.optimizers.append((self._optimizers[node], value))
        elif is_optimizer(value):  # It only hands the work to others.
            for child, held in _in_object(node, value, Binding()):
                self._visit(child, held, binding, seen)
        elif node.opaque:
            if hasattr(value, "_trackable_children"):
                binding.opaque.append((node, value))
        elif node not in self._optimizers:
            find = self._in_layer if isinstance(value, keras.Layer) else _in_object
            for child, held in find(node, value, binding):
                self._visit(child, held, binding, seen)

    def _in_layer(self, node: Node, layer: keras.Layer, binding: Binding) -> list[tuple[Node, Any]]:
        if traced := vars(layer).get(ORIGIN):
            nodes = (self._nodes[number] for number in traced.variables)
            return list(zip(nodes, _revived_part(layer).held, strict=True))
        children = {name: child for name, child in node.children.items() if child in self._useful}
        found = []
        # Up to TensorFlow 2.1, a Sequential that was built late did not know which had weights.
        late = [child for child in _numbered(node, _ANY_LAYER) if self._learnt(child)]
        if numbered := max(_numbered(node, WITH_WEIGHTS), late, key=len):
            names = [_layer_name(child) for child in numbered]
            found += [(numbered[i], x) for i, x in pair_layers(names, layer, self._view, binding)]
        if seeded := _numbered(node, WITH_SEEDS):
            found += zip(seeded, seeded_layers(layer, self._view), strict=False)
        held, own = attributes(layer), own_variables(layer)
        done = {child for child, _ in found}
        loose = []
        for name, child in children.items():
            if name.startswith(_ANY_LAYER) and layer.built:
                continue
            if child in done or (_LISTINGS.fullmatch(name) and name not in held):
                continue
            if name == "optimizer" and isinstance(layer, keras.Model) and name not in held:
                binding.uncompiled.append((node, layer))
                continue
            spellings = (name, name.lstrip("_"), f"_{name}")
            value = next((held[n] for n in spellings if n in held), vars(layer).get(name))
            if value is not None and (child.tensor is None or is_variable(value)):
                found.append((child, value))
                done.add(child)
            else:
                loose.append((name, child))
        # `add_weight` saves a variable under its own name, whatever attribute it is then given.
        for name, child in loose:
            if child.tensor and child not in done:
                taken = {id(value) for _, value in found}
                called = {name, same_leaf(name), child.tensor.leaf}
                fitting = [v for v in own if id(v) not in taken and leaf_name(v) in called]
                if fitting:
                    found.append((child, fitting[0]))
                    done.add(child)
        if not layer.built and any(child not in done for _, child in loose):
            binding.waiting.append((node, layer))
        return found


def _revived_part(layer: keras.Layer) -> Any:
    """The layer itself, or the one that does all the work of a revived model."""
    return next(one for one in layer._flatten_layers() if isinstance(one, TracedLayer))


def _in_object(node: Node, value: Any, binding: Binding) -> list[tuple[Node, Any]]:
    """A list, a dict, a metric, a `tf.Module`, or any other object that TensorFlow tracks."""
    held: dict[str, Any]
    if isinstance(value, Mapping):
        held = {str(key): item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        held = {str(index): item for index, item in enumerate(value)}
        held.update(zip(getattr(value, "_fields", ()), value, strict=False))
    else:
        held = dict(getattr(value, "__dict__", {}))
        if isinstance(value, keras.Metric):
            held = {**{leaf_name(variable): variable for variable in value.variables}, **held}
        elif hasattr(value, "_trackable_children"):
            held.update(value._trackable_children())
    if hasattr(value, "_maybe_initialize_trackable"):
        binding.absent += [(c, value, n) for n, c in node.children.items() if n not in held]
    return [(child, held[name]) for name, child in node.children.items() if name in held]


def _numbered(node: Node, prefix: str) -> list[Node]:
    found: list[Node] = []
    while (child := node.children.get(f"{prefix}{len(found)}")) is not None:
        found.append(child)
    return found


def _layer_name(node: Node) -> str | None:
    """A SavedModel records it. Otherwise it is the scope of the layer's variables."""
    if node.name:
        return node.name
    for child in node.children.get("cell", node).children.values():
        if child.tensor and (names := scopes(child.tensor.scopes)):
            return names[-1]
    return None


def _leading_to_state(root: Node, optimizers: Container[Node]) -> set[Node]:
    parents: dict[Node, list[Node]] = {}
    queue = []
    for _, node in root.walk():
        if node.tensor or node.opaque or node in optimizers:
            queue.append(node)
        for child in node.children.values():
            parents.setdefault(child, []).append(node)
    useful = set(queue)
    for node in queue:
        for parent in parents.get(node, ()):
            if parent not in useful:
                useful.add(parent)
                queue.append(parent)
    return useful

"""The `layers/dense_1/vars/0` layout of tf.keras 2.12 and later.

A layer lies under the first attribute that leads to it, in alphabetical order. In a list or a dict
it goes by its class and a running number.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.keras2_view import Keras2View, attributes, own_variables
from optmigrate._saved.names import number_of, unnumbered
from optmigrate._saved.state import Node, SavedState


def bind(saved: SavedState, model: keras.Model, view: Keras2View) -> Binding:
    binding = Binding()
    visited: set[int] = set()

    def visit(node: Node, layer: keras.Layer) -> None:
        visited.add(id(layer))
        if "vars" in node.children:
            binding.pairs += zip(node.children["vars"].listed(), own_variables(layer), strict=False)
        held = attributes(layer)
        for name, child in sorted(node.children.items()):
            if name == "layers" and isinstance(layer, keras.Model):
                visit_all(child, view.members(layer))
                continue
            value = held.get(name, held.get(name.lstrip("_"), held.get(f"_{name}")))
            if isinstance(value, keras.Layer):
                visit(child, value)
            elif isinstance(value, Mapping | list | tuple):
                visit_all(child, list(value.values() if isinstance(value, Mapping) else value))

    def has_more(layer: keras.Layer) -> bool:
        return id(layer) not in visited and (
            bool(own_variables(layer)) or any(map(has_more, layer._layers))
        )

    def visit_all(node: Node, items: Sequence[Any]) -> None:
        # Releases number `dense_1`, `dense_2` differently, so only the numbers' order is used.
        queues: dict[str, deque[Node]] = defaultdict(deque)
        for name in sorted(node.children, key=number_of):
            queues[unnumbered(name).replace("_", "")].append(node.children[name])
        layers = [item for item in items if isinstance(item, keras.Layer)]
        renamed = queues.keys() - set(map(_kind, layers))
        for layer in filter(has_more, layers):
            kind = _kind(layer)
            if kind not in queues and len(renamed) == 1:
                (kind,) = renamed
            if queues.get(kind):
                visit(queues[kind].popleft(), layer)

    assert saved.root is not None
    visit(saved.root, model)
    if saved.has_vocabularies and not view.rebuilt:
        binding.notes.append("The file's vocabularies are left behind: the model keeps its own.")
    paired = {tensor for tensor, _ in binding.pairs}
    binding.surplus += [tensor for tensor in saved.weights if tensor not in paired and tensor.shape]
    return binding


def _kind(layer: keras.Layer) -> str:
    return type(layer).__name__.lower().replace("_", "")

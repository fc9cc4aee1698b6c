"""The order of `trainable_variables`, which is all that ties a 2.11+ optimizer's slots to them.

A SavedModel lists them. A checkpoint has each object's attributes in the order in which they were
set, but not what kind of object it is, and Keras 2 goes through each kind differently.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from optmigrate._errors import MismatchError
from optmigrate._saved.names import NEVER_TRAINED, WITH_WEIGHTS
from optmigrate._saved.notes import some
from optmigrate._saved.state import Node, SavedOptimizer, SavedState, Tensor, label

_GIVE_THE_MODEL = "Give the model with --model file.py:build."
_ONLY_MODELS_HAVE = {"optimizer", "train_function", "predict_function", "test_function"}
_ONLY_LAYERS_HAVE = {"_query_dense", "forward_layer"}


def trained_variables(
    saved: SavedState, optimizer: SavedOptimizer, built: Any, notes: list[str]
) -> list[Tensor]:
    """The weights to build the new optimizer on. `built` is what `--model` returned, if any."""
    assert saved.root is not None
    owners = optimizer.weights_with_slots()
    if built is not None:
        return _of_models(saved, built, owners)
    if not owners:
        return []
    others = {
        w
        for one in saved.optimizers
        if one.path != optimizer.path
        for w in one.weights_with_slots()
    }
    if listed := saved.root.children.get("trainable_variables"):
        return [tensor for tensor in listed.listed() if tensor in owners or not others]
    stops = {one.node for one in saved.optimizers}
    model = _owning_object(saved, optimizer, stops)
    walk = _Walk(owners, {saved.root, *stops} - {model})
    order = walk.visit(model, None)
    if walk.guesses:
        notes.append(
            f"The order of the variables around {some(map(label, walk.guesses))} is the likelier "
            f"of two. If tf-keras reports a wrong shape on restoring, use --model file.py:build."
        )
    idle = [
        tensor
        for tensor in _below(model, stops)
        if tensor.shape and tensor not in owners and tensor not in others
        if not label(tensor).endswith((*NEVER_TRAINED, "save_counter"))
    ]
    if idle:
        notes.append(
            f"{some(map(label, idle))} had no slots, and are taken to be frozen. If they are "
            "trainable but never had a gradient, use --model file.py:build."
        )
    return order


def _below(node: Node, stops: set[Node | None]) -> Iterator[Tensor]:
    return (n.tensor for _, n in node.walk(stop=lambda _, child: child in stops) if n.tensor)


def _owning_object(saved: SavedState, optimizer: SavedOptimizer, stops: set[Node | None]) -> Node:
    """The model whose variables the optimizer trains: the root, or one object of a Checkpoint."""
    root, owners = saved.root, optimizer.weights_with_slots().keys()
    assert root is not None
    shares = {
        name: owners & set(_below(child, {root, *stops}))
        for name, child in root.children.items()
        if child is not root and child not in stops
    }
    is_model = "root" in root.children or any(name.startswith(WITH_WEIGHTS) for name in shares)
    whole = [name for name, share in shares.items() if len(share) == len(owners)]
    if whole and not is_model:
        return root.children[whole[0]]
    if is_model or _scope(list(owners)):
        return root
    names = [name for name, share in shares.items() if share]
    raise MismatchError(
        f"`{optimizer.path}` in {saved.name} trains {some(names)}, and the file does not say in "
        "which order the training step lists their variables.",
        "Give --model file.py:build, where build returns a dict of them by name, in that order.",
    )


def _scope(tensors: list[Tensor]) -> int:
    """How many name scopes the variables have in common. One made in `__init__` has none."""
    scopes = [tensor.scopes for tensor in tensors if tensor.scopes]
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*scopes, strict=False))))


@dataclass
class _Walk:
    owners: Mapping[Tensor, None]
    seen: set[Node | None]
    guesses: list[Tensor] = field(default_factory=list)

    def visit(self, node: Node, outer: int | None, is_layer: bool = False) -> list[Tensor]:
        """`outer` counts the name scopes of the layer around `node`; None at the top."""
        if node in self.seen:
            return []
        self.seen.add(node)
        if node.tensor:
            return [node.tensor] if node.tensor in self.owners else []
        names = list(node.children)
        if layers := [name for name in names if name.startswith(WITH_WEIGHTS)]:
            layers.sort(key=lambda name: int(name.removeprefix(WITH_WEIGHTS)))
            return [t for name in layers + names for t in self.visit(node.children[name], 0, True)]
        if all(map(str.isdecimal, names)):
            items = (node.children[name] for name in sorted(names, key=int))
            return [tensor for item in items for tensor in self.visit(item, outer or 0)]

        # A layer puts a name scope around the variables below it, and a dict does not.
        scope = _scope([tensor for tensor in _below(node, self.seen) if tensor in self.owners])
        depth = scope if is_layer else min(scope, (outer or 0) + 1)
        parts = {name: self.visit(node.children[name], depth) for name in names}
        own = [t for name in names if node.children[name].tensor for t in parts[name]]
        inner = [t for name in names if not node.children[name].tensor for t in parts[name]]
        as_dict = [tensor for name in sorted(names) for tensor in parts[name]]
        if _ONLY_MODELS_HAVE & set(names) or (outer is None and scope):
            orders = [inner + own]  # A model lists its own variables last, a layer first.
        elif is_layer or not inner or 0 < (outer or 0) < scope or _ONLY_LAYERS_HAVE & set(names):
            orders = [own + inner, inner + own]
        elif scope and scope == outer:
            orders = [as_dict]
        else:
            orders = [inner + own, as_dict]
        return self._likeliest(orders)

    def _likeliest(self, orders: list[list[Tensor]]) -> list[Tensor]:
        """The first order, unless a wrong choice would go unnoticed."""
        first, last = orders[0], orders[-1]
        if first != last:
            moved = [tensor for tensor, other in zip(first, last, strict=True) if tensor != other]
            if [tensor.shape for tensor in first] == [tensor.shape for tensor in last]:
                raise MismatchError(
                    f"The file does not fix the order of {some(map(label, moved))}, whose slots "
                    "would fit each other.",
                    _GIVE_THE_MODEL,
                )
            self.guesses.append(moved[0])
        return first


def _of_models(saved: SavedState, built: Any, owners: Mapping[Tensor, None]) -> list[Tensor]:
    """The order in the user's model, or in those of a dict of models that the optimizer trains."""
    models = built if isinstance(built, Mapping) else {"": built}
    orders = [_of_model(saved, model, name, owners) for name, model in models.items()]
    own = [order for order in orders if not owners or owners.keys() & set(order)]
    if not own:
        raise MismatchError(
            f"An optimizer in {saved.name} trains none of the variables of the given model.",
            "Let the function of --model return a dict of all the models, by their names in the "
            "checkpoint.",
        )
    return list(dict.fromkeys(tensor for order in own for tensor in order))


def _of_model(
    saved: SavedState, model: Any, name: str, owners: Mapping[Tensor, None]
) -> list[Tensor]:
    import keras

    assert saved.root is not None
    if isinstance(model, keras.Layer):
        from optmigrate._restore.pairing import bind_model, problem
        from optmigrate._restore.pairing.keras2_view import Keras2View

        binding = bind_model(saved, model, pick=[name] if name else [])
        if error := problem(saved, binding, model, Keras2View()):
            raise error
        tensors = {id(variable): tensor for tensor, variable in binding.pairs}
        return [tensors[id(v)] for _, v in Keras2View().variables(model) if v.trainable]
    variables = getattr(model, "trainable_variables", [model])
    places = [saved.root, *saved.root.children.values()]
    fitting = []
    for place in [saved.root.children[name]] if name in saved.root.children else places:
        tensors = _alongside(place, model)
        if variables and all(
            id(v) in tensors and tensors[id(v)].shape == tuple(v.shape) for v in variables
        ):
            fitting.append([tensors[id(variable)] for variable in variables])
    if not fitting:
        raise MismatchError(
            f"{saved.name} does not match the model{f' `{name}`' if name else ''}.",
            "Build it as it was when the file was saved, and call it once to make its variables.",
        )
    return max(fitting, key=lambda order: len(owners.keys() & set(order)))


def _alongside(node: Node, model: Any) -> dict[int, Tensor]:
    """The saved tensor for each variable of a tf-keras model, as a restore would find it."""
    import tensorflow as tf

    found, queue, seen = {}, [(node, model)], {node}
    for node, value in queue:
        if node.tensor:
            found[id(value)] = node.tensor
        for name, child in tf.train.TrackableView.children(value).items():
            if name in node.children and node.children[name] not in seen:
                seen.add(node.children[name])
                queue.append((node.children[name], child))
    return found

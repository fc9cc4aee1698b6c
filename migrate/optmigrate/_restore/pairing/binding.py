"""The result of a binding, and the ways of pairing that the formats share."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import keras

from optcatalog.api.layer_names import keras3_name
from optmigrate._restore.pairing.keras2_view import Chain, Keras2View, Variable, leaf_name
from optmigrate._saved.names import number_of, unnumbered
from optmigrate._saved.notes import some
from optmigrate._saved.state import Node, SavedOptimizer, Tensor

_SAME_LEAF = {"depthwise_kernel": "kernel"}


@dataclass
class Binding:
    """Which saved tensor goes to which variable. Nothing has been assigned yet."""

    pairs: list[tuple[Tensor, Variable]] = field(default_factory=list)
    surplus: list[Tensor] = field(default_factory=list)
    """Weights of the saved model for which this one has no place."""
    optimizers: list[tuple[SavedOptimizer, Any]] = field(default_factory=list)
    """The optimizers met on the way through a checkpoint's graph."""
    waiting: list[tuple[Node, Any]] = field(default_factory=list)
    """Layers that are not built yet, for which a checkpoint has more."""
    uncompiled: list[tuple[Node, Any]] = field(default_factory=list)
    """Models without an optimizer, which had one in the checkpoint."""
    absent: list[tuple[Node, Any, str]] = field(default_factory=list)
    """The attributes that a checkpoint has, and that a TensorFlow object does not have yet."""
    opaque: list[tuple[Node, Any]] = field(default_factory=list)
    """The objects whose state is no variable."""
    notes: list[str] = field(default_factory=list)

    def extend(self, other: "Binding") -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


def common_names(
    saved: Iterable[str], live: Iterable[str], *, exact: bool = False
) -> dict[str, str]:
    """Saved name -> live name.

    Keras numbers unnamed layers as it makes them, from wherever its counter stands, so `dense_4`
    and `dense_5` answer to `dense` and `dense_1`. Where the counts differ, only `exact` lets
    equal names count.
    """
    sides: list[dict[str, list[str]]] = [defaultdict(list), defaultdict(list)]
    for side, names in zip(sides, (saved, live), strict=True):
        for name in sorted(set(names), key=number_of):
            side[keras3_name(unnumbered(name))].append(name)
    found: dict[str, str] = {}
    for stem, old in sides[0].items():
        new = sides[1].get(stem, [])
        if len(old) == len(new):
            found.update(zip(old, new, strict=True))
        elif exact:
            present = set(new)
            found.update({n: keras3_name(n) for n in old if keras3_name(n) in present})
    return found


def pair_layers(
    names: Sequence[str | None], model: Any, view: Keras2View, binding: Binding
) -> list[tuple[int, Any]]:
    """The layer of `model` for each saved layer that has one: by name, and the rest in order."""
    layers = view.weighted(model)
    in_order = list(enumerate(layers[: len(names)]))
    if isinstance(model, keras.Sequential) and not view.rebuilt:
        return in_order
    by_name = {layer.name: layer for layer in layers}
    counts = Counter(names)
    unique = [name for name in names if name and counts[name] == 1]
    known = common_names(unique, by_name, exact=view.rebuilt)
    taken = set(known.values())
    others = (
        layer for layer in layers if layer.name not in taken or by_name[layer.name] is not layer
    )
    found = [by_name[known[name]] if name in known else next(others, None) for name in names]
    pairs = [(index, layer) for index, layer in enumerate(found) if layer is not None]
    moved = [
        layer.name for index, layer in pairs if index >= len(layers) or layers[index] is not layer
    ]
    if moved and not view.rebuilt:
        binding.notes.append(f"Paired {some(moved)} by name: the file has them in another order.")
    return pairs


def pair_by(
    tensors: Sequence[Tensor],
    variables: Sequence[Variable],
    saved_keys: Sequence[Hashable],
    live_keys: Sequence[Hashable],
) -> list[tuple[Tensor, Variable]] | None:
    """Pair equal keys, in order where a key repeats; None unless that takes care of all."""
    if Counter(saved_keys) != Counter(live_keys):
        return None
    waiting: dict[Hashable, deque[Variable]] = defaultdict(deque)
    for key, variable in zip(live_keys, variables, strict=True):
        waiting[key].append(variable)
    return [(t, waiting[key].popleft()) for key, t in zip(saved_keys, tensors, strict=True)]


def same_leaf(name: str) -> str:
    return _SAME_LEAF.get(unnumbered(name), unnumbered(name))


def scopes(names: Iterable[str]) -> list[str]:
    """Keras 3 calls every cell `lstm_cell`, so a cell's name says nothing."""
    return [name for name in names if not re.search(r"_cell(_\d+)?$", name)]


class _Facts(NamedTuple):
    shape: tuple[int, ...]
    leaf: str
    layers: frozenset[str]


def pair_flat(
    tensors: Sequence[Tensor], live: Sequence[tuple[Chain, Variable]], binding: Binding
) -> None:
    """Pair the weights of one layer, which may be a whole nested model, by the best evidence.

    The file lists those first that were trainable when it was saved, which need not be those that
    are trainable now. So names decide where they can, and the order only among equals.
    """
    live = sorted(live, key=lambda entry: not entry[1].trainable)
    variables = [variable for _, variable in live]
    saved_scopes = [scopes(tensor.scopes) for tensor in tensors]
    known = common_names(
        (name for names in saved_scopes for name in names),
        (name for chain, _ in live for name in scopes(chain)),
    )
    shared = set(known.values())
    saved_facts = [
        _Facts(t.shape, same_leaf(t.leaf), frozenset(known[n] for n in names if n in known))
        for t, names in zip(tensors, saved_scopes, strict=True)
    ]
    live_facts = [
        _Facts(tuple(v.shape), same_leaf(leaf_name(v)), frozenset(shared.intersection(chain)))
        for chain, v in live
    ]
    evidence: tuple[Callable[[_Facts], Hashable], ...] = (
        lambda facts: facts,
        lambda facts: (facts.shape, facts.layers),
        lambda facts: (facts.shape, facts.leaf),
        lambda facts: facts.shape,
    )
    for key in evidence:
        live_keys = list(map(key, live_facts))
        pairs = pair_by(tensors, variables, list(map(key, saved_facts)), live_keys)
        if pairs is not None:
            binding.pairs += pairs
            owners = {(k, chain) for k, (chain, _) in zip(live_keys, live, strict=True)}
            if len(owners) > len(set(live_keys)) and max(len(chain) for chain, _ in live) > 1:
                binding.notes.append(
                    f"Names do not tell the layers inside `{live[0][0][0]}` apart, so they were "
                    "paired in order. That is right if the same ones are frozen as at saving."
                )
            return
    # They do not fit. Pairing in order lets the error name the first weight that differs.
    binding.pairs += zip(tensors, variables, strict=False)
    binding.surplus += tensors[len(variables) :]

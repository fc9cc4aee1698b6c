"""Tie slots to weights by their names, and tell an optimizer's class from its slots."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from optcatalog.optimizers import CLASSES, EMA_SLOT, FACTORED_SLOTS, KNOWN_CLASSES, NEW_LAYOUTS
from optmigrate._saved.names import unnumbered
from optmigrate._saved.state import SavedOptimizer, Tensor, step_count

Slots = dict[str, dict[Tensor, Tensor]]
_STATE = ("momentum_cache", "beta1_power", "beta2_power")


class WeightIndex:
    """Finds the weights that the end of a name stands for; scopes put any prefix before it."""

    def __init__(self, weights: Iterable[Tensor], *, by_tail: bool = False) -> None:
        """With `by_tail`, the weights' own names may have a prefix too, as in Keras 3."""
        self._named: dict[str, list[Tensor]] = defaultdict(list)
        for weight in weights:
            parts = weight.name.split("/")
            for start in range(len(parts) if by_tail else 1):
                self._named["/".join(parts[start:])].append(weight)

    def ending(self, parts: Sequence[str]) -> tuple[int, list[Tensor]]:
        """Where the longest weight name at the end of `parts` starts, and the weights so named."""
        for start in range(len(parts)):
            if found := self._named.get("/".join(parts[start:])):
                return start, found
        return 0, []


def _owner(slot: Tensor, name: str, found: Sequence[Tensor]) -> Tensor | None:
    fitting = found if name in FACTORED_SLOTS else [w for w in found if w.shape == slot.shape]
    if len(found) == 1 or len(fitting) == 1:
        return (fitting or found)[0]
    return None


def copies_removed(weights: Sequence[Tensor]) -> list[Tensor]:
    """An .h5 file has a weight twice if its layer is shared between nested models."""
    first: dict[tuple[str, tuple[int, ...]], Tensor] = {}
    return [
        weight
        for weight in weights
        if (earlier := first.setdefault((weight.name, weight.shape), weight)) is weight
        or not np.array_equal(earlier.read(), weight.read())
    ]


def tie_v2(tensors: Iterable[Tensor], index: WeightIndex) -> tuple[Slots, list[Tensor]]:
    """Tie the slots called `<prefix>/<weight>/<slot>`, and return the others."""
    slots: Slots = defaultdict(dict)
    rest = []
    for tensor in tensors:
        *parts, name = tensor.name.split("/")
        name = unnumbered(name)
        owner = _owner(tensor, name, index.ending(parts)[1])
        if owner is None or owner in slots[name]:
            rest.append(tensor)
        else:
            slots[name][owner] = tensor
    return dict(slots), rest


def tie_new(tensors: Iterable[Tensor], index: WeightIndex, class_name: str | None) -> Slots | None:
    """Tie the slots called `<prefix>/<slot>/<weight>`; None unless the names settle every one."""
    layout = NEW_LAYOUTS.get(class_name or "")
    v2_names = {new: old for old, new in layout.names.items()} if layout else {}
    slots: Slots = defaultdict(dict)
    for tensor in tensors:
        parts = tensor.name.split("/")
        start, found = index.ending(parts[1:])
        name = v2_names.get(parts[start], parts[start])
        owner = _owner(tensor, name, found)
        if owner is None or owner in slots[name]:
            return None
        slots[name][owner] = tensor
    return dict(slots)


def scope_names(tensors: Iterable[Tensor]) -> list[str]:
    """The scopes that the variables were made in, among which is the optimizer's name."""
    scopes = (unnumbered(part) for t in tensors for part in t.scopes)
    return list(dict.fromkeys(scopes))


def classes_fitting(slots: Collection[str], scalars: Collection[str]) -> tuple[str, ...]:
    """The OptimizerV2 classes that can have just these slots and these variables."""
    fitting = []
    for row in CLASSES.values():
        product = {"momentum_cache"} if row.has_momentum_product else set()
        required = {slot.name for slot in row.slots if slot.needs is None}
        if slots and not required <= set(slots) <= {slot.name for slot in row.slots}:
            continue
        if slots and "iter" in scalars and not product <= set(scalars):
            continue
        if set(scalars) <= {"iter", "decay", *row.defaults, *product}:
            fitting.append(row.name)
    return tuple(fitting)


def classes_listing(attributes: Collection[str], slot_names: Collection[str]) -> tuple[str, ...]:
    """The 2.11+ classes that keep their slots in just these attributes, under these names."""
    fitting = []
    for name, layout in NEW_LAYOUTS.items():
        required = {layout.lists[s.name] for s in KNOWN_CLASSES[name].slots if s.needs is None}
        called = {layout.names.get(slot, slot) for slot in (*layout.lists, EMA_SLOT)}
        product = {"_u_product"} if KNOWN_CLASSES[name].has_momentum_product else set()
        fits = required | product <= set(attributes) <= {*layout.lists.values(), *product}
        if fits and (not slot_names or called & set(slot_names)):
            fitting.append(name)
    return tuple(fitting)


def named_class(candidates: Sequence[str], scopes: Collection[str]) -> str | None:
    """The one class that fits, or the one of several that the optimizer is named after."""
    lowered = {scope.lower() for scope in scopes}
    named = [name for name in candidates if len(candidates) == 1 or name.lower() in lowered]
    return named[0] if len(named) == 1 else None


def with_variables(optimizer: SavedOptimizer, variables: Mapping[str, Tensor]) -> SavedOptimizer:
    """Sort an optimizer's scalar variables into step count, settings and other state."""
    values = {name: tensor.read().item() for name, tensor in variables.items() if not tensor.shape}
    steps = [
        variables[name] for name in ("iter", "global_step") if values.pop(name, None) is not None
    ]
    if optimizer.built_in and "decay" in values:
        values[optimizer.built_in.decay_means] = values.pop("decay")
    return replace(
        optimizer,
        candidates=() if optimizer.class_name else optimizer.candidates,
        settings={name: value for name, value in values.items() if name not in _STATE},
        iterations=step_count(steps[0]) if steps else None,
        scalars={name: value for name, value in values.items() if name in _STATE},
    )

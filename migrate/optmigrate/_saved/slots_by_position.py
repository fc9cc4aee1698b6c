"""Tie slots to weights by position, for the files that have no names, and only if it is certain."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from optcatalog.optimizers import (
    EMA_SLOT,
    FACTORED_SLOTS,
    KNOWN_CLASSES,
    NEVER_NEGATIVE,
    NEW_LAYOUTS,
)
from optmigrate._saved.state import Family, SavedOptimizer, Tensor

Shape = tuple[int, ...]
Chain = tuple[Sequence[Tensor], "Chain"] | None
"""A linked list of groups, last first, so that choices share their beginnings."""
_PADDING = "padding"
_CACHE = "momentum_cache"


@dataclass(frozen=True)
class Reading:
    """One way to take a list of arrays for an optimizer's state."""

    family: Family
    columns: Mapping[str, Sequence[Tensor]]
    """Slot -> its array for each variable."""
    cache: Tensor | None

    @property
    def shapes(self) -> list[Shape]:
        full = [column for name, column in self.columns.items() if name not in FACTORED_SLOTS]
        return [tensor.shape for tensor in full[0]]


def _slot_sets(class_name: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """The slots that the class has, for each value of the settings that are not known."""
    row = KNOWN_CLASSES[class_name]
    unknown = [s.needs for s in row.slots if s.needs and s.needs not in settings]
    for count in range(len(unknown) + 1):
        for chosen in combinations(unknown, count):
            found = row.slots_for({**settings, **dict.fromkeys(chosen, True)})
            yield tuple(slot.name for slot in found)


def _layouts(optimizer: SavedOptimizer, family: Family) -> Iterator[list[tuple[str, ...]]]:
    """Each layout is a list of blocks. Within a block, the slots alternate variable by variable."""
    name = optimizer.class_name
    assert name is not None
    for slots in _slot_sets(name, optimizer.settings):
        if name == "SGD" and family is not Family.V2:
            slots = ("momentum",)  # The slot exists even with momentum=0.
        blocks: list[tuple[str, ...]] = [(slot,) for slot in slots]
        if family is Family.NEW:
            first = NEW_LAYOUTS[name].alternating
            averages = [(EMA_SLOT,)] if optimizer.settings.get("use_ema") else []
            yield [*averages, slots[:first], *blocks[first:]]
        elif family is Family.STANDALONE:
            yield blocks
            if name == "Adam" and "vhat" not in slots:
                yield [*blocks, (_PADDING,)]
        elif slots:
            yield [slots] if name == "Ftrl" else blocks


def _split(tensors: Sequence[Tensor], layout: list[tuple[str, ...]]) -> dict[str, list[Tensor]]:
    """The columns that `layout` makes of `tensors`; empty if their shapes rule it out."""
    count, extra = divmod(len(tensors), sum(map(len, layout)))
    if extra or not count:
        return {}
    columns, start = {}, 0
    for block in layout:
        stop = start + count * len(block)
        for offset, name in enumerate(block):
            columns[name] = list(tensors[start + offset : stop : len(block)])
        start = stop
    if any(tensor.shape != (1,) for tensor in columns.pop(_PADDING, ())):
        return {}
    shapes = {
        tuple(tensor.shape for tensor in column)
        for name, column in columns.items()
        if name not in FACTORED_SLOTS
    }
    return columns if len(shapes) == 1 else {}


def readings(optimizer: SavedOptimizer, families: Sequence[Family]) -> list[Reading]:
    """The distinct ways in which optimizers of `families` could have written `unbound`."""
    if optimizer.class_name not in KNOWN_CLASSES:
        return []
    tensors = optimizer.unbound
    splits: list[tuple[Tensor | None, Sequence[Tensor]]] = [(None, tensors)]
    if optimizer.has_momentum_product and tensors:
        ends = ((tensors[0], tensors[1:]), (tensors[-1], tensors[:-1]))
        splits += [(cache, rest) for cache, rest in ends if not cache.shape]
    found: list[Reading] = []
    for family in families:
        for layout in _layouts(optimizer, family):
            for cache, rest in splits:
                columns = _split(rest, layout)
                if columns and all(columns != other.columns for other in found):
                    found.append(Reading(family, columns, cache))
    return found


def _ways_to_fit(shapes: list[Shape], groups: Sequence[Sequence[Tensor]]) -> list[list[Tensor]]:
    """Up to two choices of whole groups whose weights, in order, have `shapes`."""
    reached: dict[int, list[Chain]] = {0: [None]}  # By the number of `shapes` that they cover.
    spare, passed = sum(map(len, groups)) - len(shapes), 0
    for group in filter(None, groups):
        own, passed = [weight.shape for weight in group], passed + len(group)
        before = reached
        # This group may have been frozen, if the later ones can still cover the other shapes.
        reached = {at: ways for at, ways in before.items() if passed - at <= spare}
        for at, ways in before.items():
            if shapes[at : at + len(own)] == own:
                longer: list[Chain] = [(group, way) for way in ways]
                reached[at + len(own)] = [*reached.get(at + len(own), []), *longer][:2]
    choices = []
    for chain in reached.get(len(shapes), []):
        chosen: list[Sequence[Tensor]] = []
        while chain is not None:
            group, chain = chain
            chosen.append(group)
        choices.append([weight for group in reversed(chosen) for weight in group])
    return choices


def _plausible(reading: Reading) -> bool:
    """Sums of squares are never negative, which tells `v` from `m` where shapes cannot."""
    squares = (t for name in NEVER_NEGATIVE for t in reading.columns.get(name, ()))
    return not any((tensor.read() < 0).any() for tensor in squares)


def tie_slots(
    optimizer: SavedOptimizer,
    *orders: Sequence[Sequence[Tensor]],
    families: Sequence[Family] | None = None,
) -> SavedOptimizer:
    """Move `unbound` into `slots`, or say in `ambiguity` why that cannot be done.

    Each of `orders` lists the weights that the optimizer may have been given, in groups that were
    either trained or frozen as a whole. The first order that the slots fit decides.
    """
    possible = readings(optimizer, families or [optimizer.family])
    fits: list[tuple[Reading, list[Tensor]]] = []
    for groups in orders:
        fits = fits or [(r, way) for r in possible for way in _ways_to_fit(r.shapes, groups)]
    if len({id(reading) for reading, _ in fits}) > 1:
        fits = [(reading, way) for reading, way in fits if _plausible(reading)]
    count, name = len(optimizer.unbound), optimizer.class_name
    if not fits:
        why = f"its {count} unnamed arrays are not {name}'s slots for this model's variables"
        return replace(optimizer, ambiguity=why)
    reading, weights = fits[0]
    if len(fits) > 1:
        why = (
            f"its unnamed slots are for {len(weights)} of the model's variables, and the file "
            "does not say which were frozen"
            if fits[1][0] is reading
            else f"its {count} unnamed arrays fit more than one order of {name}'s slots"
        )
        return replace(optimizer, ambiguity=why)
    cache = {_CACHE: float(reading.cache.read())} if reading.cache else {}
    return replace(
        optimizer,
        family=reading.family,
        slots={n: dict(zip(weights, c, strict=True)) for n, c in reading.columns.items()},
        scalars={**optimizer.scalars, **cache},
        unbound=(),
        ambiguity=None,
    )

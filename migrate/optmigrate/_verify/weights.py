"""Find each converted variable among the source's arrays by its value, as no converter does."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optcatalog.api.layer_names import keras3_name
from optmigrate._reference.blueprint import in_plain_layout
from optmigrate._reference.optimizers.interface import (
    Variable,
)
from optmigrate._saved.names import unnumbered
from optmigrate._saved.notes import some
from optmigrate._saved.state import Format, Layout, SavedState, Tensor, label
from optmigrate._verify.contents import Contents, HeldWeight
from optmigrate._verify.report import Check, Finding, judged

Values = dict[Tensor | HeldWeight, Hashable]
FROM_BEFORE_NAN = "Convert a file that was saved before training gave NaN."


class Digest(NamedTuple):
    shape: tuple[int, ...]
    hash: bytes
    has_nan: bool


def digest(array: np.ndarray) -> Digest:
    """Equal for arrays that are equal in float32, which is all that most variables hold."""
    with np.errstate(all="ignore"):
        values = np.asarray(array, "float32", order="C").reshape(-1)
        has_nan = bool(np.isnan(values.max(initial=0.0)))
    return Digest(array.shape, hashlib.sha256(values.data).digest(), has_nan)


class Fingerprints:
    """Numbers the source's arrays by their values: equal ones get the position of the first."""

    def __init__(self, saved: SavedState) -> None:
        self.digests = {t: digest(t.read()) for t in saved.weights if not t.dtype.hasobject}
        self._numbers: dict[Digest | None, int] = {}
        for number, tensor in enumerate(saved.weights):
            self._numbers.setdefault(self.digests.get(tensor), number)
        self.first_equal = [self._numbers[self.digests.get(tensor)] for tensor in saved.weights]
        self.in_plain_layout = [
            {saved.weights[number]: digest(array) for number, array in arrays.items()}
            for arrays in in_plain_layout(saved)
        ]
        """For each layer in cuDNN's layout, its arrays as an LSTM or a GRU holds them."""
        for three in self.in_plain_layout:
            for tensor, found in three.items():
                self._numbers.setdefault(found, self.number(tensor))
        self.relaid: set[int] = set()
        """The numbers of those that the converted model holds in the plain layout."""

    def number(self, tensor: Tensor) -> int:
        return self._numbers[self.digests[tensor]]

    def paired(self, variables: Sequence[Variable]) -> list[tuple[Variable, int]]:
        """Those that equal an array of the source, each with its number."""
        numbers = ((v, self._numbers.get(digest(np.asarray(v.numpy())))) for v in variables)
        return [(variable, number) for variable, number in numbers if number is not None]


def unless_nan(check: Check, with_nan: Sequence[str]) -> Check:
    """Weights that are NaN on both sides do not count as the same."""
    if check.outcome is not Finding.SAME or not with_nan:
        return check
    return Check(check.name, Finding.NOT_CHECKED, f"both files have NaN in {some(with_nan)}")


def compare_weights(
    saved: SavedState, contents: Contents, prints: Fingerprints, needed: Collection[int]
) -> tuple[dict[Tensor, HeldWeight], list[Check]]:
    """The variable that holds each saved weight, and what that shows.

    `needed` has the numbers of the arrays that the old model holds.
    """
    if saved.layout is Layout.NONE:
        return {}, [Check("weights", Finding.NOT_CHECKED, "the source holds none")]
    tensors = list(prints.digests)
    values: Values = {tensor: prints.digests[tensor] for tensor in tensors}
    values |= {weight: digest(weight.read()) for weight in contents.weights}
    held = {values[weight] for weight in contents.weights}
    for three in prints.in_plain_layout:
        if any(prints.digests[tensor] not in held for tensor in three):
            values.update(three.items())
            prints.relaid.update(map(prints.number, three))
    pairs = _paired(saved, tensors, contents, values)
    placed, found = set(pairs.values()), {values[tensor] for tensor in pairs}
    # An .h5 file has a shared layer's weights once for each model that holds it.
    left = [t for t in tensors if values[t] not in found and not label(t).endswith("save_counter")]
    # A checkpoint can hold more than the model, but the model is never nothing.
    all_needed = saved.layout is Layout.LAYERS or saved.format == Format.KERAS_ZIP or not pairs
    differences = []
    if changed := [weight.name for weight in contents.weights if weight not in placed]:
        differences.append(f"no array of the source equals {some(changed)}")
    elif lost := [t for t in left if all_needed or prints.number(t) in needed]:
        differences.append(f"no variable holds {some(map(label, lost))}")
    if misplaced := _misplaced(saved, pairs, values):
        differences.append(f"{some(misplaced)} hold the values of another layer")
    with_nan = [weight.name for tensor, weight in pairs.items() if prints.digests[tensor].has_nan]
    checks = [unless_nan(judged("weights", differences, f"{len(pairs)} arrays"), with_nan)]
    if checks[0].outcome is Finding.NOT_CHECKED:
        checks = [replace(checks[0], remedy=FROM_BEFORE_NAN)]
    if left and not differences:
        detail = f"the converted file does not hold {some(map(label, left))}"
        checks.append(Check("other arrays", Finding.NOT_CHECKED, detail))
    return pairs, checks


def _paired(
    saved: SavedState,
    tensors: Sequence[Tensor],
    contents: Contents,
    values: Values,
) -> dict[Tensor, HeldWeight]:
    """Among equal arrays, such as a network and its copy, names and slots decide."""
    trained: set[Tensor | HeldWeight] = {w for one in contents.optimizers for w in one.trained}
    trained |= {w for one in saved.optimizers for w in one.weights_with_slots()}

    def tail(one: Tensor | HeldWeight) -> Hashable:
        return tuple(one.name.split("/")[-2:])

    evidence: tuple[Callable[[Tensor | HeldWeight], Hashable], ...] = (
        lambda one: label(one) if isinstance(one, Tensor) else one.name,
        lambda one: (tail(one), one in trained),
        lambda one: one in trained,
        lambda one: None,
    )
    pairs: dict[Tensor, HeldWeight] = {}
    for key in evidence:
        waiting: dict[Hashable, deque[Tensor]] = defaultdict(deque)
        for tensor in tensors:
            if tensor not in pairs:
                waiting[values[tensor], key(tensor)].append(tensor)
        placed = set(pairs.values())
        for weight in contents.weights:
            if weight not in placed and (queue := waiting[values[weight], key(weight)]):
                pairs[queue.popleft()] = weight
    return {tensor: pairs[tensor] for tensor in tensors if tensor in pairs}


def _misplaced(saved: SavedState, pairs: dict[Tensor, HeldWeight], values: Values) -> list[str]:
    """Variables outside the layer that the source names. Names like `dense_3` are skipped."""
    owners = {tensor: [layer.name] for layer in saved.layers for tensor in layer.weights}
    known = set().union(*(weight.layers for weight in pairs.values()))
    numbered = {unnumbered(name) for name in known if name != unnumbered(name)}
    numbered |= {unnumbered(s) for t in pairs for s in t.name.split("/") if s != unnumbered(s)}
    holds: dict[Hashable, set[str]] = defaultdict(set)
    for weight in pairs.values():
        holds[values[weight]] |= weight.layers
    found = []
    for tensor, weight in pairs.items():
        scopes = [*owners.get(tensor, []), *tensor.scopes]
        named = {
            n for n in map(keras3_name, scopes) if n in known and unnumbered(n) not in numbered
        }
        if named - holds[values[tensor]]:
            found.append(weight.name)
    return found


def compare_trainable(
    saved: SavedState, was: Mapping[int, bool], now: Mapping[int, bool]
) -> list[Check]:
    """Both map the numbers of arrays to whether they train."""
    changed = [number for number in was if now.get(number, was[number]) != was[number]]
    differences = [
        f"{some(label(saved.weights[number]) for number in numbers)} {what}"
        for trained, what in ((True, "no longer trains"), (False, "was frozen"))
        if (numbers := [number for number in changed if was[number] == trained])
    ]
    detail = "the same variables train"
    return [judged("trainable", differences, detail)] if was else []

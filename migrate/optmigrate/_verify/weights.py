"""Find each converted variable among the source's arrays by its value, as no converter does."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from optmigrate._models import keras3_name
from optmigrate._saved.names import unnumbered
from optmigrate._saved.notes import some
from optmigrate._saved.state import Format, SavedState, Tensor, label
from optmigrate._verify.converted import Result, Weight
from optmigrate._verify.report import Check, Outcome, judged

Values = dict[Tensor | Weight, Hashable]


def digest(array: np.ndarray) -> tuple[tuple[int, ...], bytes]:
    """Equal for arrays that are equal in float32, which is all that most variables hold."""
    with np.errstate(all="ignore"):
        values = np.asarray(array, "float32", order="C")
    return array.shape, hashlib.sha256(values.reshape(-1).data).digest()


def compare_weights(saved: SavedState, result: Result) -> tuple[dict[Tensor, Weight], list[Check]]:
    """The variable that holds each saved weight, and what that shows."""
    if saved.format is Format.WEIGHT_LIST:
        return {}, [Check("weights", Outcome.NOT_CHECKED, "the source holds none")]
    tensors = [tensor for tensor in saved.weights if not tensor.dtype.hasobject]
    values: Values = {one: digest(one.read()) for one in tensors}
    values |= {weight: digest(weight.read()) for weight in result.weights}
    pairs = _paired(saved, tensors, result, values)
    placed, found = set(pairs.values()), {values[tensor] for tensor in pairs}
    # An .h5 file has a shared layer's weights once for each model that holds it.
    left = [t for t in tensors if values[t] not in found and not label(t).endswith("save_counter")]
    differences = []
    if changed := [weight.name for weight in result.weights if weight not in placed]:
        differences.append(f"no array of the source equals {some(changed)}")
    elif left and saved.format in (Format.H5_MODEL, Format.H5_WEIGHTS, Format.KERAS_ZIP):
        differences.append(f"no variable holds {some(map(label, left))}")
    if misplaced := _misplaced(saved, pairs, values):
        differences.append(f"{some(misplaced)} hold the values of another layer")
    checks = [judged("weights", differences, f"{len(pairs)} arrays")]
    if left and not differences:
        detail = f"the converted file does not hold {some(map(label, left))}"
        checks.append(Check("other arrays", Outcome.NOT_CHECKED, detail))
    return pairs, checks


def _paired(
    saved: SavedState,
    tensors: Sequence[Tensor],
    result: Result,
    values: Values,
) -> dict[Tensor, Weight]:
    """Among equal arrays, such as a network and its copy, names and slots decide."""
    trained: set[Tensor | Weight] = {w for one in result.optimizers for w in one.trained}
    trained |= {w for one in saved.optimizers for column in one.slots.values() for w in column}

    def tail(one: Tensor | Weight) -> Hashable:
        return tuple(one.name.split("/")[-2:])

    evidence: tuple[Callable[[Tensor | Weight], Hashable], ...] = (
        lambda one: label(one) if isinstance(one, Tensor) else one.name,
        lambda one: (tail(one), one in trained),
        lambda one: one in trained,
        lambda one: None,
    )
    pairs: dict[Tensor, Weight] = {}
    for key in evidence:
        waiting: dict[Hashable, deque[Tensor]] = defaultdict(deque)
        for tensor in tensors:
            if tensor not in pairs:
                waiting[values[tensor], key(tensor)].append(tensor)
        placed = set(pairs.values())
        for weight in result.weights:
            if weight not in placed and (queue := waiting[values[weight], key(weight)]):
                pairs[queue.popleft()] = weight
    return {tensor: pairs[tensor] for tensor in tensors if tensor in pairs}


def _misplaced(saved: SavedState, pairs: dict[Tensor, Weight], values: Values) -> list[str]:
    """Variables outside the layer that the source names. Keras's own numbering proves nothing."""
    owners = {tensor: [layer.name] for layer in saved.layers for tensor in layer.weights}
    known = set().union(*(weight.layers for weight in pairs.values()))
    numbered = {unnumbered(name) for name in known if name != unnumbered(name)}
    numbered |= {unnumbered(s) for t in pairs for s in t.name.split("/") if s != unnumbered(s)}
    holds: dict[Hashable, set[str]] = defaultdict(set)
    for weight in pairs.values():
        holds[values[weight]] |= weight.layers
    found = []
    for tensor, weight in pairs.items():
        scopes = owners.get(tensor, []) + tensor.name.split("/")[:-1]
        named = {
            n for n in map(keras3_name, scopes) if n in known and unnumbered(n) not in numbered
        }
        if named - holds[values[tensor]]:
            found.append(weight.name)
    return found

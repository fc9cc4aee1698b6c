"""TensorFlow 1 `Saver` checkpoints, where a name is all that is known of an array."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from optcatalog.optimizers import CLASSES, TRAIN_CLASSES
from optmigrate._formats.parsing.bundle import Bundle
from optmigrate._saved import slots_by_name
from optmigrate._saved.state import (
    Family,
    Format,
    Layout,
    SavedOptimizer,
    SavedState,
    Tensor,
    step_count,
)

_TRAIN_SLOT = re.compile(rf"(.+)/({'|'.join(TRAIN_CLASSES)})(?:_(\d+))?")
_POWER = re.compile(r"(.*?)(beta[12]_power)(_\d+)?")
_V2_SLOTS = {slot.name for row in CLASSES.values() for slot in row.slots}


def read(bundle: Bundle) -> SavedState:
    left = dict(bundle.tensors)
    optimizers = _keras_optimizers(left)
    optimizers += _train_optimizers(left)
    return SavedState(
        bundle.prefix,
        Format.SAVER,
        Layout.NAMES,
        bundle.files,
        weights=tuple(left.values()),
        optimizers=tuple(optimizers),
    )


def _keras_optimizers(left: dict[str, Tensor]) -> list[SavedOptimizer]:
    """Take out of `left` the OptimizerV2 state: `training/Adam/iter`, `training/Adam/w/m`."""
    optimizers = []
    for scope in [name.removesuffix("iter") for name in left if name.endswith("/iter")]:
        inside = {name: tensor for name, tensor in left.items() if name.startswith(scope)}
        index = slots_by_name.WeightIndex(t for name, t in left.items() if name not in inside)
        slots, rest = slots_by_name.tie_v2(inside.values(), index)
        scalars = {t.name.removeprefix(scope): t for t in rest if not t.shape}
        candidates = slots_by_name.classes_fitting(slots, scalars)
        if not candidates and not slots.keys() & _V2_SLOTS:
            continue
        for tensor in (*scalars.values(), *(t for c in slots.values() for t in c.values())):
            del left[tensor.key]
        class_name = slots_by_name.named_class(
            candidates, slots_by_name.scope_names(scalars.values())
        )
        optimizers.append(
            slots_by_name.with_variables(
                SavedOptimizer(scope.rstrip("/"), Family.V2, class_name, candidates, slots=slots),
                scalars,
            )
        )
    return optimizers


def _train_optimizers(left: dict[str, Tensor]) -> list[SavedOptimizer]:
    """Take out of `left` the state of `tf.train` optimizers: `w/Adam`, `w/Adam_1`."""
    named = {t: parts for t in left.values() if (parts := _TRAIN_SLOT.fullmatch(t.name))}
    index = slots_by_name.WeightIndex(tensor for tensor in left.values() if tensor not in named)
    found: dict[str, dict[Tensor, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
    for tensor, match in sorted(named.items(), key=lambda item: int(item[1][3] or 0)):
        owners = index.ending(match[1].split("/"))[1]
        if owners and owners[0].shape == tensor.shape:
            found[match[2]][owners[0]].append(left.pop(tensor.key))
    steps = [t for t in left.values() if t.leaf == "global_step" and not t.shape]
    step = step_count(left.pop(steps[0].key)) if found and len(steps) == 1 else None

    optimizers = []
    for name, by_weight in found.items():
        row = TRAIN_CLASSES[name]
        optimizer = SavedOptimizer(name, Family.TF1, row.class_name, iterations=step)
        if name == "Adam":
            optimizer = _with_powers(optimizer, left)
        counts = {len(tensors) for tensors in by_weight.values()}
        layout = next((names for names in row.slots if {len(names)} == counts), None)
        if layout is None:
            optimizer = replace(
                optimizer,
                unbound=tuple(t for tensors in by_weight.values() for t in tensors),
                ambiguity=f"several {name} optimizers kept slots for the same variables",
            )
        else:
            slots = {n: {w: ts[i] for w, ts in by_weight.items()} for i, n in enumerate(layout)}
            optimizer = replace(optimizer, slots=slots)
        optimizers.append(optimizer)
    return optimizers


def _with_powers(optimizer: SavedOptimizer, left: dict[str, Tensor]) -> SavedOptimizer:
    """Nothing ties a pair of powers to its slots, so those of several Adams must agree."""
    values: Mapping[str, set[float]] = defaultdict(set)
    for name in list(left):
        if (found := _POWER.fullmatch(name)) and not left[name].shape:
            values[found[2]].add(left.pop(name).read().item())
    agreed = {name: min(found) for name, found in values.items() if len(found) == 1}
    if len(agreed) == len(values):
        return replace(optimizer, scalars=agreed)
    listed = "; ".join(f"{n} {', '.join(f'{v:.6g}' for v in sorted(values[n]))}" for n in values)
    note = f"The file has several Adam optimizers and does not say which is whose ({listed})."
    return replace(optimizer, notes=(note,))

"""The optimizer's part of a `.keras` or `.weights.h5` file.

The entry `manifest` is JSON, as bytes. Every other entry is an array, and the manifest says whose:

    {"version": 1, "class": "Adam",
     "named": {"iter": "0", "learning_rate": "5"},
     "variables": [{"name": "dense/bias", "shape": [4], "digest": "...", "trainable": true,
                    "slots": {"m": "2", "v": "4"}}],
     "shapes": {"0": [], "2": [4], "4": [4], "5": []}}

Arrays are numbered in the order of `weights`, which loading restores.
"""

import itertools
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from optcatalog.stored_format import VERSION, why_unreadable
from optcompat._backend import engine
from optcompat._core.identity import Identity, match
from optcompat._core.slots import Slots, SlotSet
from optcompat._errors import StateMismatchError
from optcompat._rule import Variable

_WAY_OUT = (
    "Compile with the optimizer that was saved; or, for the weights alone, load them before "
    "compile() or pass compile=False."
)


def _named_variables(optimizer: Slots) -> dict[str, Variable]:
    """All but the slots. What a subclass put into `_weights` itself goes by its position."""
    hypers = {name: v for name, v in optimizer._hyper.items() if engine.is_variable(v)}
    named = {**optimizer._named, **hypers}
    if optimizer._iterations is not None:
        named["iter"] = optimizer._iterations
    slots = [*optimizer._slots.values(), *(entry.slots for entry in optimizer._unclaimed)]
    known = {id(v) for group in (optimizer._named, named, *slots) for v in group.values()}
    others = [weight for weight in optimizer._weights if id(weight) not in known]
    return named | {f"weights/{index}": weight for index, weight in enumerate(others)}


def save(optimizer: Slots, store: Any) -> None:
    ranks = {id(weight): rank for rank, weight in enumerate(optimizer._weights)}
    spare = itertools.count(len(optimizer._weights))
    shapes: dict[str, list[int]] = {}

    def put(value: Any) -> str:
        key = str(ranks.pop(id(value)) if id(value) in ranks else next(spare))
        store[key] = value if isinstance(value, np.ndarray) else engine.to_numpy(value)
        shapes[key] = [int(size) for size in value.shape]
        return key

    named = {**optimizer._loaded_early, **_named_variables(optimizer)}
    manifest = {
        "version": VERSION,
        "class": type(optimizer).__name__,
        "named": {name: put(value) for name, value in named.items()},
        "variables": [
            {**asdict(entry.identity), "slots": {n: put(slot) for n, slot in entry.slots.items()}}
            for entry in optimizer._slot_sets()
        ],
        "shapes": shapes,
    }
    store["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)


def load(optimizer: Slots, store: Any) -> None:
    """Everything is checked against the manifest before anything is assigned."""
    keys = set(store.keys())
    if not keys:
        return  # The file was saved without an optimizer.
    manifest = _read_manifest(store, keys, type(optimizer).__name__)
    rows = manifest["variables"]
    saved = [Identity(r["name"], tuple(r["shape"]), r["digest"], r["trainable"]) for r in rows]
    variables = list(optimizer._met.values())
    live = optimizer._slot_sets()[: len(variables)]
    found = match([entry.identity for entry in live], saved)
    _check(optimizer, live, saved, [row["slots"] for row in rows], found)

    ranks = {}

    def restore(variable: Variable, key: str) -> None:
        engine.assign(variable, np.asarray(store[key]))
        ranks[id(variable)] = int(key)

    if "iter" in manifest["named"] and "iter" not in optimizer._named:
        _ = optimizer.iterations
    optimizer._create_hypers()
    named = _named_variables(optimizer)
    for name, key in manifest["named"].items():
        if name in named:
            restore(named[name], key)
        elif name not in optimizer._hyper:  # A schedule given to the constructor stays.
            optimizer._loaded_early[name] = np.asarray(store[key])
    for index, position in found.items():
        for name, key in rows[position]["slots"].items():
            slots = live[index].slots
            if name not in slots:
                slots = {name: optimizer.add_slot(variables[index], name, shape=store[key].shape)}
            restore(slots[name], key)

    optimizer._forget_slot_sets(optimizer._unclaimed)
    weights = list(optimizer._weights)
    optimizer._unclaimed = []
    for position in sorted(set(range(len(saved))) - set(found.values())):
        entry = SlotSet(saved[position], {})
        for name, key in rows[position]["slots"].items():
            value = np.asarray(store[key])
            slot = optimizer._new_slot(entry.identity.name, name, value.shape, value.dtype, value)
            entry.slots[name], ranks[id(slot)] = slot, int(key)
            weights.append(slot)
        optimizer._unclaimed.append(entry)
    optimizer._weights[:] = sorted(weights, key=lambda weight: ranks.get(id(weight), np.inf))


def _read_manifest(store: Any, keys: set[str], class_name: str) -> dict[str, Any]:
    if "manifest" not in keys:
        raise StateMismatchError(
            f"The file's optimizer state was not written by optcompat's {class_name}. If it was "
            f"trained under mixed_float16, set that policy before loading. {_WAY_OUT}"
        )
    manifest: dict[str, Any] = json.loads(np.asarray(store["manifest"]).tobytes())
    if why := why_unreadable(manifest["version"]):
        raise StateMismatchError(f"The optimizer state {why} Upgrade optmigrate.")
    if manifest["class"] != class_name:
        raise StateMismatchError(
            f"The file holds the state of {manifest['class']}, not of {class_name}. {_WAY_OUT}"
        )
    for key, shape in manifest["shapes"].items():
        if key not in keys or list(store[key].shape) != shape:
            raise StateMismatchError(
                f"The optimizer's array {key} is missing or not of shape {tuple(shape)}, so the "
                "file is damaged. Use another copy, or pass compile=False for the weights alone."
            )
    return manifest


def _check(
    optimizer: Slots,
    live: list[SlotSet],
    saved: list[Identity],
    saved_slots: list[dict[str, str]],
    found: dict[int, int],
) -> None:
    wanted = {position: tuple(live[index].slots) for index, position in found.items()}
    expected, none_has_slots = optimizer._expected_slots(), not any(saved_slots)
    for position, slots in enumerate(saved_slots):
        names = (wanted.get(position) or None) if expected is None else expected
        # One variable may be without slots, if it never had a gradient.
        if names is not None and (slots or none_has_slots) and set(slots) != set(names):
            raise StateMismatchError(
                f"The file holds the slots {sorted(slots)} for {saved[position].name}, but this "
                f"optimizer keeps {sorted(names)}. {_WAY_OUT}"
            )
    without_state = [entry.identity for index, entry in enumerate(live) if index not in found]
    without_home = [one for at, one in enumerate(saved) if at not in wanted and one.trainable]
    if without_state and without_home:
        lost, bare = without_home[0], without_state[0]
        raise StateMismatchError(
            f"The file holds slots for {lost.name} {lost.shape}, which this optimizer does not "
            f"train, and none for {bare.name} {bare.shape}, which it does. {_WAY_OUT}"
        )

"""The 2.11+ optimizer that succeeds a saved one: its arguments and its list of variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from optcatalog.equivalence import Use, closest_stock, stock_differences
from optcatalog.optimizers import EMA_LIST, EMA_SLOT, KNOWN_CLASSES, NEW_LAYOUTS, SHARED_SETTINGS
from optmigrate._errors import WEIGHTS_ONLY, MismatchError, UsageError
from optmigrate._saved.notes import drift_note, some
from optmigrate._saved.state import Family, SavedOptimizer, Tensor, label


@dataclass(frozen=True)
class Entry:
    """One slot variable of the new optimizer."""

    attribute: str
    """The list that holds it."""
    name: str
    value: Tensor


def arguments(optimizer: SavedOptimizer) -> dict[str, Any]:
    """The keywords of the tf-keras class that comes closest. A schedule is its config."""
    name, saved = str(optimizer.class_name), optimizer.settings
    if name not in NEW_LAYOUTS:
        raise UsageError(
            f"tf-keras has no 2.11+ optimizer like `{name}`.",
            f"Name a stand-in with --optimizer CLASS; {WEIGHTS_ONLY}",
        )
    found = {key: saved[key] for key in KNOWN_CLASSES[name].defaults}
    found |= {key: saved[key] for key in SHARED_SETTINGS if saved.get(key)}
    use = Use(schedule=optimizer.has_schedule)
    return closest_stock(name, optimizer.family, found, use).applied(found)


def differences(optimizer: SavedOptimizer, trained: Sequence[Tensor]) -> list[str]:
    """Notes on where the new class does not do what the saved one did."""
    name, settings = str(optimizer.class_name), optimizer.settings
    if optimizer.family is Family.NEW:
        return []
    # Keras 3 inherited these classes' maths for dense gradients.
    dense = stock_differences(
        name, optimizer.family, settings, Use(schedule=optimizer.has_schedule)
    )
    found = [difference.text("the new tf-keras") for difference in dense]
    if name == "AdamW":
        found.append("the new AdamW multiplies weight_decay by the learning rate")
    tables = any("embeddings" in label(weight) for weight in trained)
    lazy = KNOWN_CLASSES[name].skips_absent_rows or settings.get("momentum")
    if tables and lazy and optimizer.family is not Family.STANDALONE:
        found.append("the new class also updates the rows of an embedding that a batch lacks")
    return [drift_note(found)] if found else []


def constructor(optimizer: SavedOptimizer) -> str:
    """The new optimizer as Python source."""

    def call(name: str, keywords: Mapping[str, Any]) -> str:
        return f"{name}({', '.join(f'{key}={shown(value)}' for key, value in keywords.items())})"

    def shown(value: Any) -> str:
        if isinstance(value, dict) and "class_name" in value:
            return call(value["class_name"], value["config"])
        return f"{value:.7g}" if isinstance(value, float) and value % 1 else repr(value)

    return call(f"tf_keras.optimizers.{optimizer.class_name}", arguments(optimizer))


def entries(optimizer: SavedOptimizer, trained: Sequence[Tensor]) -> tuple[list[Entry], list[str]]:
    """The slots in the order in which `build(trained)` makes them, and notes."""
    if optimizer.unbound:
        raise MismatchError(
            f"The file does not say which variables its {len(optimizer.unbound)} slots belong to.",
            WEIGHTS_ONLY,
        )
    name, settings = str(optimizer.class_name), optimizer.settings
    layout = NEW_LAYOUTS[name]
    slots = [slot.name for slot in KNOWN_CLASSES[name].slots_for(settings)]
    slots = slots or ["momentum"]  # The new SGD has one even without momentum.
    blocks = [slots[: layout.alternating], *([slot] for slot in slots[layout.alternating :])]
    if settings.get("use_ema"):
        blocks.insert(0, [EMA_SLOT])
    listed = [
        Entry(
            {**layout.lists, EMA_SLOT: EMA_LIST}[slot],
            f"{layout.names.get(slot, slot)}/{weight.name or label(weight)}",
            optimizer.slots.get(slot, {}).get(weight) or _fresh(slot, weight, settings),
        )
        for block in blocks
        for weight in trained
        for slot in block
    ]
    kept = set(trained)
    frozen = [weight for weight in optimizer.weights_with_slots() if weight not in kept]
    note = (
        f"Left behind the slots of {some(map(label, frozen))}: the new optimizers keep none for "
        "frozen variables."
    )
    return listed, [note] if frozen else []


def _fresh(slot: str, weight: Tensor, settings: Mapping[str, Any]) -> Tensor:
    """The slot of a variable that has not had a gradient yet."""
    if slot == EMA_SLOT:
        return weight
    start = settings["initial_accumulator_value"] if slot == "accumulator" else 0
    fill = partial(np.full, weight.shape, start, weight.dtype)
    return Tensor(f"{weight.key}/{slot}", "", weight.shape, weight.dtype, fill)


def scalar(name: str, value: float, dtype: Any) -> Tensor:
    return Tensor(name, name, (), np.dtype(dtype), partial(np.asarray, value, dtype))

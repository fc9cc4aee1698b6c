"""`optmigrate.inspect`. It reads no large array, and starts TensorFlow only for its formats."""

import math
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from optmigrate._formats.reading import read
from optmigrate._restore.optimizers import derive
from optmigrate._saved.report import OptimizerSummary, Report
from optmigrate._saved.slots_by_position import readings
from optmigrate._saved.state import Family, Format, SavedOptimizer, SavedState, Tensor, label


@dataclass(frozen=True)
class TensorSummary:
    name: str
    shape: tuple[int, ...]
    dtype: str
    role: str
    """`weight`, a slot's name, `optimizer state`, or what else it is."""


@dataclass(frozen=True)
class Inspection(Report):
    """What the file does not tell is None."""

    path: Path | str
    format: str
    keras_version: str | None
    keras3: bool
    """Whether Keras 3 wrote it."""
    architecture: str | None
    """The model's class, if the file holds its config."""
    objects: tuple[str, ...]
    """The names that `tf.train.Checkpoint` was given."""
    weights: int
    parameters: int
    optimizers: tuple[OptimizerSummary, ...]
    notes: tuple[str, ...]
    tensors: tuple[TensorSummary, ...]
    inside: tuple[str, ...] = ()
    """What it was unpacked from, the outermost first, such as `zip` or `pickle`."""
    era: str | None = None
    """The era whose shims were on when Keras 3 wrote it."""


def inspect(path: str | os.PathLike[str]) -> Inspection:
    """What a source holds: its format, its weights, and each optimizer's class, step and slots."""
    return summary_of(read(path))


def summary_of(saved: SavedState, *, tensors: bool = True) -> Inspection:
    notes = list(saved.notes)
    for optimizer in saved.optimizers:
        notes += optimizer.notes
        if optimizer.ambiguity:
            notes.append(
                f"The state of `{optimizer.path}` cannot be placed: {optimizer.ambiguity}."
            )
    return Inspection(
        saved.origin or saved.path,
        str(saved.format),
        saved.keras_version,
        saved.by_keras3,
        str(saved.model_config.get("class_name")) if saved.model_config else None,
        _objects(saved),
        len(saved.weights),
        sum(math.prod(tensor.shape) for tensor in saved.weights),
        tuple(_summary(saved, optimizer) for optimizer in saved.optimizers),
        tuple(notes),
        _tensors(saved) if tensors else (),
        saved.inside,
        saved.shimmed_for.spelling if saved.shimmed_for else None,
    )


def _objects(saved: SavedState) -> tuple[str, ...]:
    if saved.format is not Format.CHECKPOINT or saved.root is None:
        return ()
    return tuple(n for n in saved.root.children if not n.startswith(("layer-", "layer_with_", "_")))


def _summary(saved: SavedState, optimizer: SavedOptimizer) -> OptimizerSummary:
    """Unnamed slots can be counted without the model, where all ways to read them agree."""
    summary = OptimizerSummary.of(optimizer)
    if optimizer.iterations is None and "beta2_power" in optimizer.scalars:
        return replace(summary, iterations=derive.certain_steps(optimizer.scalars))
    if optimizer.slot_counts:
        return replace(summary, slots=dict(optimizer.slot_counts))
    if summary.slots is not None:
        return summary
    families = [optimizer.family]
    if optimizer.family is Family.KERAS3:  # As in tf.keras 2.11, with more scalars around.
        arrays = tuple(tensor for tensor in optimizer.unbound if tensor.shape)
        if not arrays:
            return replace(summary, slots={})
        optimizer, families = replace(optimizer, unbound=arrays), [Family.NEW]
    counts = [
        Counter({name: len(column) for name, column in reading.columns.items()})
        for reading in readings(optimizer, families)
    ]
    agreed = counts and all(count == counts[0] for count in counts)
    return replace(summary, slots=dict(counts[0])) if agreed else summary


def _tensors(saved: SavedState) -> tuple[TensorSummary, ...]:
    roles: dict[Tensor, str] = dict.fromkeys(saved.weights, "weight")
    for optimizer in saved.optimizers:
        for name, column in optimizer.slots.items():
            roles.update(dict.fromkeys(column.values(), name))
        roles.update(dict.fromkeys(optimizer.unbound, "optimizer state"))
    roles.update({tensor: str(reason) for tensor, reason in saved.skipped.items()})
    types = {dtype: str(dtype) for dtype in {tensor.dtype for tensor in roles}}
    return tuple(TensorSummary(label(t), t.shape, types[t.dtype], r) for t, r in roles.items())

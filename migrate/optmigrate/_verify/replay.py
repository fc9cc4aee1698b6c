"""Replay the same gradients on the old optimizer and the new one, a few variables at a time.

The old optimizer needs a copy of each variable and slot, and only one group has copies at once.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from optmigrate._reference.errors import Unavailable
from optmigrate._reference.optimizers.interface import (
    ConvertedHandle,
)
from optmigrate._reference.optimizers.keras3 import Keras3Handle, started_in_keras3
from optmigrate._reference.optimizers.old import start_reference
from optmigrate._reference.portable.model.messages import describe
from optmigrate._restore.optimizers.choose_class import choose
from optmigrate._saved.state import SavedOptimizer, Tensor
from optmigrate._verify import drift
from optmigrate._verify.contents import HeldWeight
from optmigrate._verify.memory import released_after
from optmigrate._verify.report import Check, Finding, Replay

_STEPS, _FEWEST_STEPS, _UPDATES = 100, 5, 2e9
_GROUPS, _SMALLEST_GROUP = 24, 1 << 20
"""A group has up to this share of all elements, or this many if that is more."""
_WORST_SHOWN = 3
Group = Mapping[Tensor, HeldWeight]


@dataclass(frozen=True)
class Replayer:
    saved: SavedOptimizer
    as_read: SavedOptimizer
    """The same before it was completed."""
    handle: ConvertedHandle
    custom_objects: Mapping[str, Any]

    def run(self, weights: Group, steps: int | None, rivals: bool) -> tuple[Check, Replay | None]:
        """With `rivals`, stock Keras 3 is replayed too: given the same state, and given none."""
        if not weights:
            raise Unavailable("no trainable variable was found in both files")
        total = sum(math.prod(tensor.shape) for tensor in weights)
        steps = steps or int(np.clip(_UPDATES // max(total, 1), _FEWEST_STEPS, _STEPS))
        # A moving average of the weights is updated for all of them at each step.
        limit = (
            total if self.saved.settings.get("use_ema") else max(total // _GROUPS, _SMALLEST_GROUP)
        )
        scalars = map(self.handle.scalar, ("iterations", "momentum_cache"))
        counters = [(variable, variable.numpy()) for variable in scalars if variable is not None]
        parts = []
        for group in _grouped(weights, limit):
            for variable, value in counters:
                variable.assign(value)
            try:
                with released_after(weights):
                    title, part = self._replay_part(group, limit, steps, rivals, total <= limit)
            except (ValueError, TypeError, KeyError, RuntimeError, tf.errors.OpError) as error:
                return Check("replay", Finding.DIFFERENT, f"a step fails ({describe(error)})"), None
            parts.append(part)
        return self._judged(title, drift.Distances.joined(parts), weights, steps)

    def _replay_part(
        self, group: Group, limit: int, steps: int, rivals: bool, traced: bool
    ) -> tuple[str, drift.Distances]:
        replayer, piece = self._within(group, limit)
        return replayer._replay(piece, steps, rivals, traced)

    def _within(self, group: Group, limit: int) -> tuple["Replayer", Group]:
        """Of an outsize variable only the first rows are replayed, on a twin of the optimizer.

        The twin's slots come from the source. The check of the slots has compared all their rows.
        """
        (tensor, weight), *others = group.items()
        slots = [column[tensor] for column in self.saved.slots.values() if tensor in column]
        by_element = all(slot.shape == tensor.shape for slot in slots)
        size = math.prod(tensor.shape)
        if (
            others
            or size <= 2 * limit
            or not by_element
            or not isinstance(self.handle, Keras3Handle)
        ):
            return self, group
        rows = max(1, tensor.shape[0] * limit // size)
        piece = _first_rows(tensor, rows)

        def cut(optimizer: SavedOptimizer) -> SavedOptimizer:
            columns = ((name, c[tensor]) for name, c in optimizer.slots.items() if tensor in c)
            return replace(optimizer, slots={n: {piece: _first_rows(s, rows)} for n, s in columns})

        saved, optimizer = cut(self.saved), self.handle.optimizer
        twin, variables = started_in_keras3(
            type(optimizer).from_config(optimizer.get_config()), {piece: piece.read()}, saved
        )
        group = {piece: replace(weight, variable=variables[piece])}
        return replace(self, saved=saved, as_read=cut(self.as_read), handle=twin), group

    def _replay(
        self, group: Group, steps: int, rivals: bool, traced: bool
    ) -> tuple[str, drift.Distances]:
        reference, copies = start_reference(
            self.saved, self.as_read, {t: w.read() for t, w in group.items()}, self.custom_objects
        )
        for weight in group.values():
            weight.variable._constraint = None  # The reference's copies have no constraints either.
        runners = [drift.Runner(self.handle, [weight.variable for weight in group.values()])]
        runners += [self._stock(group, state) for state in (self.saved, None) if rivals]
        return reference.title, drift.measure(
            drift.Runner(reference, list(copies.values())),
            runners,
            [drift.gradient_scale(self.saved, tensor) for tensor in group],
            [w.name.endswith("embeddings") and len(t.shape) == 2 for t, w in group.items()],
            steps,
            may_trace=traced,
        )

    def _stock(self, group: Group, state: SavedOptimizer | None) -> drift.Runner:
        plain, custom = replace(self.saved, loss_scale=None), self.custom_objects
        choice = choose(plain, "keras", sparse=False, frozen_slots=False, custom_objects=custom)
        values = {tensor: weight.read() for tensor, weight in group.items()}
        handle, variables = started_in_keras3(choice.optimizer, values, state)
        return drift.Runner(handle, list(variables.values()))

    def _judged(
        self, title: str, distances: drift.Distances, weights: Group, steps: int
    ) -> tuple[Check, Replay]:
        names = [weight.name for weight in weights.values()]
        drifts, beyond = distances.drift_by_variable(0), distances.beyond_rounding(0)
        ranked = np.lexsort((-np.nan_to_num(drifts, nan=np.inf), ~beyond))[:_WORST_SHOWN]
        rivals = zip(("stock", "fresh"), range(1, len(distances.gaps)), strict=False)
        replay = Replay(
            self.saved.path,
            title,
            self.handle.title,
            distances.drift(0),
            {names[index]: float(drifts[index]) for index in ranked},
            {name: distances.drift(index) for name, index in rivals},
        )
        outcome = Finding.DIFFERENT if beyond.any() else Finding.SAME
        detail = f"drift {replay.drift[-1]:.1e} from {title} after {steps} steps"
        if outcome is Finding.SAME and not distances.finite.all():
            outcome = Finding.NOT_CHECKED
            detail = f"{title} gives NaN or Inf in `{names[distances.finite.argmin()]}`"
        return Check("replay", outcome, detail), replay


def _grouped(weights: Group, limit: int) -> Iterator[Group]:
    group: dict[Tensor, HeldWeight] = {}
    size = 0
    for tensor, weight in weights.items():
        count = math.prod(tensor.shape)
        if group and size + count > limit:
            yield group
            group, size = {}, 0
        group[tensor], size = weight, size + count
    yield group


def _first_rows(tensor: Tensor, rows: int) -> Tensor:
    return replace(
        tensor, shape=(rows, *tensor.shape[1:]), read=lambda: tensor.read()[:rows].copy()
    )

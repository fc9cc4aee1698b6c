"""Keras 3's options on top of a legacy rule: accumulation, weight decay and a weight average.

They are passed to the constructor, or set as attributes. An attribute or hyperparameter that a
legacy subclass calls `weight_decay` is the subclass's own.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from optcatalog.stored_format import ACCUMULATOR, AVERAGE
from optcompat._backend import engine, math
from optcompat._core.slots import Slots
from optcompat._rule import Pairs, Tensor, Variable

_COUNTER = "accumulation_step"


@dataclass
class Options:
    weight_decay: float | None = None
    use_ema: bool = False
    ema_momentum: float = 0.99
    ema_overwrite_frequency: int | None = None
    loss_scale_factor: float | None = None
    gradient_accumulation_steps: int | None = None

    def __post_init__(self) -> None:
        if self.gradient_accumulation_steps and self.gradient_accumulation_steps < 2:
            raise ValueError("`gradient_accumulation_steps` must be 2 or more, or None.")
        if not 0 <= self.ema_momentum <= 1:
            raise ValueError(f"`ema_momentum` must be between 0 and 1, not {self.ema_momentum}.")
        frequency = self.ema_overwrite_frequency
        if frequency is not None and (not isinstance(frequency, int) or frequency < 1):
            raise ValueError("`ema_overwrite_frequency` must be a positive integer, or None.")

    def changed(self) -> dict[str, Any]:
        values = {option: getattr(self, option) for option in OPTIONS}
        return {name: value for name, value in values.items() if value != getattr(Options, name)}


OPTIONS = tuple(option.name for option in fields(Options))


def _clear(variable: Variable) -> None:
    variable.assign(math.zeros_like(math.convert_to_tensor(variable)))


@dataclass
class Extras:
    options: Options
    undecayed: set[Hashable] = field(default_factory=set)
    undecayed_names: list[str] = field(default_factory=list)
    average_starts_at_first_update: bool = True
    """As in Keras 3. Otherwise it starts at the initial weights, as in tf.keras 2.11 to 2.15."""

    def slot_names(self) -> tuple[str, ...]:
        average = (AVERAGE,) if self.options.use_ema else ()
        return (*average, ACCUMULATOR) if self.options.gradient_accumulation_steps else average

    def create_state(self, optimizer: Slots, variables: Sequence[Variable]) -> None:
        if self.options.gradient_accumulation_steps and _COUNTER not in optimizer._named:
            optimizer._add_scalar(_COUNTER, 0, engine.COUNTER_DTYPE)
        for name in self.slot_names():
            for variable in variables:
                optimizer.add_slot(variable, name, variable if name == AVERAGE else "zeros")

    def accumulate(self, optimizer: Slots, pairs: Pairs, step: Callable[[Pairs], Any]) -> None:
        """Add the gradients up, and at every n-th call take one step on their mean."""
        steps = self.options.gradient_accumulation_steps
        assert steps
        variables = [variable for _, variable in pairs]
        totals = [optimizer.get_slot(variable, ACCUMULATOR) for variable in variables]
        engine.update_each(
            lambda total, gradient: total.assign_add(gradient),
            [(t, engine.densify(g, v)) for t, (g, v) in zip(totals, pairs, strict=True)],
        )
        counter = optimizer._named[_COUNTER]
        position = (math.convert_to_tensor(counter) + 1) % steps
        engine.update_each(lambda counter, value: counter.assign(value), [(counter, position)])

        def release(gradients: Sequence[Tensor]) -> None:
            means = [
                engine.sparse_like(gradient, math.convert_to_tensor(total) / steps)
                for gradient, total in zip(gradients, totals, strict=True)
            ]
            step(list(zip(means, variables, strict=True)))
            engine.update_each(_clear, [(total,) for total in totals])

        gradients = [gradient for gradient, _ in pairs]
        engine.run_if(position == 0, release, gradients, lambda: optimizer._state() + variables)

    def overwrite(self, optimizer: Slots, variable: Variable, value: Tensor) -> None:
        """Set a float8 scale. While gradients accumulate, it waits for the largest value."""
        if steps := self.options.gradient_accumulation_steps:
            largest = optimizer.get_slot(variable, ACCUMULATOR)
            value = math.maximum(value, math.convert_to_tensor(largest))
            due = math.convert_to_tensor(optimizer._named[_COUNTER]) == steps - 1
            largest.assign(math.where(due, math.zeros_like(value), value))
            value = math.where(due, value, math.convert_to_tensor(variable))
        variable.assign(value)

    def decay_weights(
        self, optimizer: Slots, variables: Sequence[Variable], decays: Callable[[Variable], bool]
    ) -> None:
        decay = self.options.weight_decay
        if decay is None or (isinstance(decay, int | float) and not decay):
            return
        decayed = [variable for variable in variables if decays(variable)]
        shares = {
            dtype: optimizer._step_rate(dtype) * math.cast(decay, dtype)
            for dtype in {variable.dtype for variable in decayed}
        }
        engine.update_each(
            lambda variable, share: variable.assign_sub(variable * share),
            [(variable, shares[variable.dtype]) for variable in decayed],
        )

    def decays(self, variable: Variable) -> bool:
        name = f"{engine.name_of(variable)}:0"
        spellings = (name, name[:-2], name[:-2].rpartition("/")[2])
        return engine.key(variable) not in self.undecayed and not any(
            re.search(pattern, text) for pattern in self.undecayed_names for text in spellings
        )

    def average(self, optimizer: Slots, variables: Sequence[Variable]) -> None:
        """Fold the weights into their averages, after an update has been counted."""
        if not self.options.use_ema:
            return
        updates = math.convert_to_tensor(optimizer.iterations)
        frequency = self.options.ema_overwrite_frequency

        def fold(variable: Variable, updates: Tensor) -> None:
            average = optimizer.get_slot(variable, AVERAGE)
            weights = math.convert_to_tensor(variable)
            keep = self.options.ema_momentum
            mean = keep * math.convert_to_tensor(average) + (1 - keep) * weights
            if self.average_starts_at_first_update:
                mean = math.where(updates == 1, weights, mean)
            average.assign(mean)
            if frequency:
                variable.assign(math.where(updates % frequency == 0, mean, weights))

        engine.update_each(fold, [(variable, updates) for variable in variables])

    def adopt_averages(self, optimizer: Slots, variables: Sequence[Variable]) -> None:
        if self.options.use_ema:
            for variable in variables:
                average = optimizer._slots.get(engine.key(variable), {}).get(AVERAGE)
                if average is not None:
                    engine.assign(variable, math.convert_to_tensor(average))

"""Slots: the state that is kept for each trained variable, made on first sight of it."""

import warnings
from collections.abc import Hashable, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optcompat._backend import engine
from optcompat._core.hyperparameters import Hyperparameters
from optcompat._core.identity import Identity, match
from optcompat._core.variables import resolve_initializer, shapes_match
from optcompat._errors import StateMismatchError
from optcompat._rule import Variable

_UNPLACED = "unplaced/"


@dataclass(frozen=True)
class SlotSet:
    """One variable's slots, with the means to recognise that variable."""

    identity: Identity
    slots: dict[str, Variable]


class Slots(Hyperparameters):
    def __init__(self, name: str | None, decay: float) -> None:
        super().__init__(name, decay)
        self._slots: dict[Hashable, dict[str, Variable]] = {}
        self._slot_names: list[str] = []
        self._met: MutableMapping[Hashable, Variable] = engine.variables_by_key()
        """Every variable that the optimizer has been given so far, with slots or without."""
        self._unclaimed: list[SlotSet] = []
        """Loaded slots of any other variables: a frozen layer's, or all before the first step."""

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        """Hook: call `add_slot` for each variable. It runs at every step, so it must be cheap."""

    def _expected_slots(self) -> tuple[str, ...] | None:
        """The names of the slots that every variable gets, if that is known beforehand."""
        return None

    def get_slot_names(self) -> list[str]:
        return self._slot_names

    def get_slot(self, var: Variable, slot_name: str) -> Variable:
        return engine.across_shards(var, lambda part: self._slots[engine.key(part)][slot_name])

    def add_slot(
        self,
        var: Variable,
        slot_name: str,
        initializer: Any = "zeros",
        shape: Sequence[int] | None = None,
    ) -> Variable:
        """The variable's slot of that name, which is made if it does not exist."""
        key = engine.key(var)
        if key not in self._met:
            self._add_new_variables([engine.native(var)])
        slots = self._slots.setdefault(key, {})
        if slot_name not in slots:
            var = engine.native(var)
            slots[slot_name] = self._new_slot(
                engine.name_of(var),
                slot_name,
                var.shape if shape is None else shape,
                var.dtype,
                resolve_initializer(initializer),
                like=var,
            )
            self._weights.append(slots[slot_name])
        return slots[slot_name]

    def _new_slot(
        self, owner: str, name: str, shape: Any, dtype: Any, initial: Any, like: Variable = None
    ) -> Variable:
        if name not in self._slot_names:
            self._slot_names.append(name)
        with engine.outside_tracing(), self._distribution_strategy_scope():
            path = f"{self._name}/{owner}/{name}"
            return engine.new_variable(path, shape, dtype, initial, like=like)

    def _add_new_variables(self, variables: Sequence[Variable]) -> list[Variable]:
        """Note the variables, hand each new one its loaded slots, and return the new ones."""
        new = {key: v for v in variables if (key := engine.key(v)) not in self._met}
        if new and self._unclaimed:
            self._claim(list(new.values()))
        self._met.update(new)
        return list(new.values())

    def _claim(self, variables: Sequence[Variable]) -> None:
        """Give these variables the loaded slots that were saved for them."""
        live = [Identity.of(variable) for variable in variables]
        found = match(live, [entry.identity for entry in self._unclaimed])
        taken = set(found.values())
        left = [entry for index, entry in enumerate(self._unclaimed) if index not in taken]
        reshaped = {
            one.name for at, one in enumerate(live) if at not in found and "/" in one.name
        } & {entry.identity.name for entry in left}
        if reshaped:  # As after `load_weights(skip_mismatch=True)`.
            warnings.warn(
                f"The loaded optimizer state of {', '.join(sorted(reshaped))} is for another "
                "shape, so these slots start afresh.",
                stacklevel=2,
            )
            self._forget_slot_sets([entry for entry in left if entry.identity.name in reshaped])
            left = [entry for entry in left if entry.identity.name not in reshaped]
        placed = {}
        for index, saved in found.items():
            variable = variables[index]
            slots = self._slots[engine.key(variable)] = {}
            for name, held in self._unclaimed[saved].slots.items():
                # Made again, since only now is it known where the variable lives.
                slots[name] = placed[id(held)] = self._new_slot(
                    live[index].name, name, held.shape, variable.dtype, held, like=variable
                )
        self._weights[:] = [placed.get(id(weight), weight) for weight in self._weights]
        self._unclaimed = left

    def _slot_sets(self) -> list[SlotSet]:
        met = [SlotSet(Identity.of(v), self._slots.get(key, {})) for key, v in self._met.items()]
        return met + self._unclaimed

    def _forget_slot_sets(self, entries: Sequence[SlotSet]) -> None:
        stale = {id(slot) for entry in entries for slot in entry.slots.values()}
        self._weights[:] = [weight for weight in self._weights if id(weight) not in stale]

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        # Keras 3's .h5 loader builds the optimizer on none of the layers' variables, and then
        # passes it everything. The slots' values wait for the first step.
        own = self._state()
        count, waiting = len(self.weights), len(weights) - len(own)
        known = [*weights[:count], *weights[count + waiting :]]
        if (
            self.built
            and not self._slots
            and not self._met
            and waiting > 0
            and shapes_match(known, own)
        ):
            for at, value in enumerate(weights[count : count + waiting]):
                self._loaded_early[f"{_UNPLACED}{at}"] = np.asarray(value)
            weights = known
        super().set_weights(weights)

    def _place_waiting_values(self) -> None:
        names = [name for name in self._loaded_early if name.startswith(_UNPLACED)]
        if not names or not self._met:
            return
        values, slots = [self._loaded_early[name] for name in names], self.weights[1:]
        if not shapes_match(values, slots):
            raise StateMismatchError(
                f"The loaded optimizer state has {len(values)} arrays, which do not fit the "
                f"{len(slots)} that this step needs. Train the layers that were trained when it "
                "was saved, or compile with a new optimizer."
            )
        for slot, name in zip(slots, names, strict=True):
            engine.assign(slot, self._loaded_early.pop(name))

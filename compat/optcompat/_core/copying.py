"""Copies and pickles of an optimizer."""

import copy
from typing import Any, Self

from optcompat._backend import engine
from optcompat._core.updates import Updates

_NOT_COPIED = ("_distribution_strategy", "_mesh", "_met", "_trainable_variables")


class Copying(Updates):
    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A copy with state of its own, for the same variables."""
        memo[id(self)] = twin = object.__new__(type(self))
        state = self._copyable()
        shared = {name: state.pop(name) for name in _NOT_COPIED if name in state}
        twin.__setstate__({**copy.deepcopy(state, memo), **shared})
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """The trained variables stay behind; the slots find them again at the next step."""
        state = self._copyable()
        state.update(_unclaimed=self._slot_sets(), _slots={}, _met={}, _trainable_variables=[])
        state.update(_distribution_strategy=None, built=False)
        return object.__new__, (type(self),), state

    def _without_slots(self) -> Self:
        """Another optimizer on this one's step count and hyperparameters, which has no slots."""
        slots = {id(slot) for entry in self._slot_sets() for slot in entry.slots.values()}
        twin = object.__new__(type(self))
        state = self._copyable()
        state.update(_slots={}, _met={}, _unclaimed=[], _trainable_variables=[], built=False)
        state["_weights"] = [weight for weight in self._weights if id(weight) not in slots]
        twin.__setstate__(state)
        return twin

    def _copyable(self) -> dict[str, Any]:
        return dict(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._distribution_strategy = self._distribution_strategy or engine.current_strategy()
        self._met = engine.variables_by_key(self._met)
        for value in self._hyper.values():
            getattr(value, "__dict__", {}).pop("__array__", None)  # See `_CurrentRate`.

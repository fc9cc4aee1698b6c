"""One interface to the optimizers that receive state: optcompat's, Keras 3's, and wrappers.

Keras 3 has no public way to reach a slot, so its private names are used here.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import keras

import optcompat
from optcatalog.optimizers import EMA_LIST, EMA_SLOT, KNOWN_CLASSES, NEW_LAYOUTS, SHARED_SETTINGS
from optcompat import _access
from optcompat._by_identity import is_among
from optmigrate._models.context import is_built_in
from optmigrate._restore.keras_private import Variable, is_optimizer
from optmigrate._saved.state import Family

_BUILT_INTO_STOCK = {"decay": 0.0, "schedule_decay": 1.0}
"""Keras 3 has no such settings, and acts as if they had these values."""
_WERE_VARIABLES = (
    *("beta_1", "beta_2", "rho", "momentum", "beta", "learning_rate_power"),
    *("l1_regularization_strength", "l2_regularization_strength"),
)


def _wrapped(optimizer: Any) -> Iterator[Any]:
    yield optimizer
    for value in vars(optimizer).values():
        if is_optimizer(value) and value is not optimizer:
            yield from _wrapped(value)
            return


class Live:
    def __init__(self, optimizer: Any) -> None:
        self.outer = optimizer
        self.scaler = optimizer if hasattr(optimizer, "inner_optimizer") else None
        self.optimizer = optimizer.inner_optimizer if self.scaler else optimizer
        self.chain = list(_wrapped(self.optimizer))
        """The optimizer, and those inside it if it is a wrapper such as Lookahead."""
        self.is_compat = isinstance(self.optimizer, optcompat.Optimizer)
        self._compat = _access.StateAccess(self.chain) if self.is_compat else None
        self.on_get_updates = _access.is_on_get_updates(self.optimizer)
        ours = [
            cls
            for cls in type(self.optimizer).__mro__
            if is_built_in(cls)
            and cls.__name__ in KNOWN_CLASSES
            and cls is not optcompat.addons.AdamW
        ]
        self.kind = ours[0].__name__ if ours else None
        """The built-in class that it is, or derives from."""
        self.is_built_in = bool(ours) and ours[0] is type(self.optimizer)
        self.class_name = type(self.optimizer).__name__
        self.family = Family(self._compat.era.family) if self._compat else Family.KERAS3

    def settings(self) -> dict[str, Any]:
        """Its settings under their optcompat names, for a built-in class."""
        if self.kind is None:
            return {}
        found = {}
        for name in (*KNOWN_CLASSES[self.kind].defaults, *SHARED_SETTINGS):
            value = self.setting(name)
            if hasattr(value, "numpy"):
                value = value.numpy().item()
            found[name] = value
        if self.kind == "Nadam":
            del found["decay"]
        return found

    def setting(self, name: str) -> Any:
        if self._compat:
            return self._compat.setting(name)
        if name in _BUILT_INTO_STOCK:
            return _BUILT_INTO_STOCK[name]
        return getattr(self.optimizer, "_learning_rate" if name == "learning_rate" else name, None)

    def set(self, name: str, value: float) -> bool:
        """Assign a setting that Keras 2 kept in a variable. A schedule stays as it is."""
        if self._compat:
            return self._compat.set(name, value)
        if name == "learning_rate":
            if not isinstance(self.optimizer._learning_rate, keras.Variable):
                return False
            self.optimizer.learning_rate = value
        elif name in _WERE_VARIABLES and isinstance(getattr(self.optimizer, name, None), float):
            setattr(self.optimizer, name, value)
        else:
            return False
        return True

    def set_iterations(self, steps: int) -> None:
        for one in self.chain:
            (one.iterations if self.is_compat else one._iterations).assign(steps)

    def build(self, trained: Sequence[Variable], others: Sequence[Variable]) -> None:
        """Have an optcompat optimizer make slots. `others` may be frozen, or come one by one."""
        if trained:
            self.outer.build(list(trained))
        if others := [variable for variable in others if not self.trains(variable)]:
            _access.build_also(self.outer, others)

    def trains(self, variable: Variable) -> bool:
        if self._compat:
            return self._compat.trains(variable)
        return self.optimizer._var_key(variable) in self.optimizer._trainable_variables_indices

    def slot(self, variable: Variable, name: str) -> Variable | None:
        if self._compat:
            return self._compat.slot(variable, name)
        optimizer = self.optimizer
        index = optimizer._trainable_variables_indices.get(optimizer._var_key(variable))
        if index is None:
            return None
        lists = {**(NEW_LAYOUTS[self.kind].lists if self.kind else {}), EMA_SLOT: EMA_LIST}
        if column := getattr(optimizer, lists.get(name, name), None):
            return column[index] if isinstance(column, list) else None
        # A class of the user's own: the list whose variables are named after the slot.
        for column in vars(optimizer).values():
            whole = isinstance(column, list) and len(column) == len(optimizer._trainable_variables)
            if whole and str(getattr(column[index], "name", "")).endswith(f"_{name}"):
                return column[index]
        return None

    def scalar(self, name: str) -> Variable | None:
        """A variable that belongs to no weight. It exists once the optimizer is built."""
        if self._compat:
            return self._compat.scalar(name)
        return getattr(self.optimizer, "_u_product" if name == "momentum_cache" else name, None)

    def made_in_build(self) -> list[Variable]:
        """All state but the step count and the rate, in the order in which the class made it."""
        optimizer = self.optimizer
        shared = (optimizer._iterations, getattr(optimizer, "_learning_rate", None))
        own = optimizer.weights if self.is_compat else optimizer.variables
        return [variable for variable in own if not is_among(variable, shared)]

    def loss_scale(self) -> tuple[Variable, Variable] | None:
        """The dynamic scale and its count of good steps."""
        if isinstance(self.scaler, optcompat.LossScaleOptimizer):
            return _access.dynamic_scale(self.scaler)
        if self.scaler and hasattr(self.scaler, "dynamic_scale"):
            return self.scaler.dynamic_scale, self.scaler.step_counter
        return None

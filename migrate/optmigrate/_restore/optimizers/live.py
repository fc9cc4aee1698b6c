"""One interface to the optimizers that receive state: optcompat's, Keras 3's, and wrappers.

Keras 3 has no public way to reach a slot, so its private names are used here.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
from keras.src.optimizers.base_optimizer import BaseOptimizer

import optcompat
from optcatalog.optimizers import EMA_LIST, EMA_SLOT, KNOWN_CLASSES, NEW_LAYOUTS
from optcompat._backend import engine
from optmigrate._restore.optimizers.overrides import SHARED_SETTINGS
from optmigrate._saved.state import Family

Variable = Any
_WERE_VARIABLES = (
    *("beta_1", "beta_2", "rho", "momentum", "beta", "learning_rate_power"),
    *("l1_regularization_strength", "l2_regularization_strength"),
)


def is_optimizer(value: Any) -> bool:
    return isinstance(value, BaseOptimizer)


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
        ours = [
            cls
            for cls in type(self.optimizer).__mro__
            if cls.__module__.startswith(("keras.", "optcompat")) and cls.__name__ in KNOWN_CLASSES
        ]
        self.kind = ours[0].__name__ if ours else None
        """The built-in class that it is, or derives from."""
        self.is_built_in = bool(ours) and ours[0] is type(self.optimizer)
        self.class_name = type(self.optimizer).__name__
        self.family = Family.V2 if self.is_compat else Family.KERAS3
        if any(cls.__module__ == optcompat.experimental.__name__ for cls in ours):
            self.family = Family.NEW
        elif getattr(self.optimizer, "_sparse_as_dense", False):
            self.family = Family.STANDALONE

    def settings(self) -> dict[str, Any]:
        """Its settings under their optcompat names, for a built-in class."""
        if self.kind is None:
            return {}
        found = {}
        for name in (*KNOWN_CLASSES[self.kind].defaults, *SHARED_SETTINGS):
            value = self._setting(name)
            if hasattr(value, "numpy"):
                value = value.numpy().item()
            found[name] = value
        if self.kind == "Nadam":
            del found["decay"]
        return found

    def _setting(self, name: str) -> Any:
        optimizer = self.optimizer
        if name == "learning_rate":
            return optimizer._hyper[name] if self.is_compat else optimizer._learning_rate
        if name in ("decay", "schedule_decay"):
            return optimizer._initial_decay if self.is_compat else float(name != "decay")
        if name == "momentum" and self.is_compat and not getattr(optimizer, "_momentum", True):
            return 0.0
        return getattr(optimizer, name, getattr(optimizer, f"_{name}", None))

    def set(self, name: str, value: float) -> bool:
        """Assign a setting that Keras 2 kept in a variable. A schedule stays as it is."""
        if self.is_compat:
            name = "decay" if name == "schedule_decay" else name
            holder = next((one for one in self.chain if name in one._hyper), None)
            if holder is None or callable(holder._hyper[name]):
                return False
            holder._set_hyper(name, value)
        elif name == "learning_rate":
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
            listed = list(self.outer._trainable_variables)
            self.outer.build(others)
            if listed:
                self.outer._trainable_variables = listed + [v for v in others if v.trainable]

    def trains(self, variable: Variable) -> bool:
        if self.is_compat:
            return engine.key(variable) in self.outer._met
        return self.optimizer._var_key(variable) in self.optimizer._trainable_variables_indices

    @staticmethod
    def checkpointed(optimizer: Any, name: str) -> Any:
        """What an optcompat optimizer stores under that name in a checkpoint."""
        if keras.backend.backend() == "tensorflow":
            return optimizer._lookup_dependency(name, {})
        return optimizer._named.get(name, vars(optimizer).get(name))

    def slot(self, variable: Variable, name: str) -> Variable | None:
        if self.is_compat:
            for one in self.chain:
                for called in (name, "ema_average") if name == EMA_SLOT else (name,):
                    try:
                        return one.get_slot(variable, called)
                    except KeyError:
                        continue
            return None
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
        if not self.is_compat:
            return getattr(self.optimizer, "_u_product" if name == "momentum_cache" else name, None)
        for one in self.chain:
            if name in one._named:
                return one._named[name]
        return None

    def loss_scale(self) -> tuple[Variable, Variable] | None:
        """The dynamic scale and its count of good steps."""
        if self.is_compat and self.scaler and self.scaler.dynamic:
            return self.scaler._loss_scale.current_loss_scale, self.scaler._loss_scale.good_steps
        if self.scaler and hasattr(self.scaler, "dynamic_scale"):
            return self.scaler.dynamic_scale, self.scaler.step_counter
        return None

"""Hyperparameters: numbers that become variables, so that a traced step sees them change."""

from typing import Any, ClassVar

import keras
import numpy as np

from optcompat._backend import ON_TENSORFLOW, engine, math
from optcompat._core import schedules
from optcompat._core.schedules import Schedule
from optcompat._core.variables import OwnVariables
from optcompat._rule import Tensor, Variable


class _CurrentRate:
    """Pickles from optmigrate 0.1 hold one of these on each schedule. It is dropped on loading."""


class Hyperparameters(OwnVariables):
    _hyper_names: ClassVar[tuple[str, ...]] = ()
    """A built-in class's hyperparameters, besides the rate and its decay."""

    def __init__(self, name: str | None, decay: float) -> None:
        super().__init__(name)
        self._hyper: dict[str, Any] = {}
        self._hypers_created = False
        self._initial_decay = decay

    def __getattr__(self, name: str) -> Any:
        hyper = "learning_rate" if name == "lr" else name
        if hyper in self.__dict__.get("_hyper", ()):
            return self._get_hyper(hyper)
        if name == "lr":
            return self.learning_rate
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        name = "learning_rate" if name == "lr" else name
        if name in self.__dict__.get("_hyper", ()):
            self._set_hyper(name, value)
        else:
            # Not Keras 3's, which would take any variable in an attribute for saved state.
            object.__setattr__(self, name, value)

    __delattr__ = object.__delattr__

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.__dict__.get("_hyper", ()), "lr"]

    @property
    def learning_rate(self) -> Any:
        """The rate before `decay`, or the schedule."""
        if "learning_rate" in self.__dict__.get("_hyper", ()):
            return self._get_hyper("learning_rate")
        if "learning_rate" in self.__dict__:
            return self.__dict__["learning_rate"]
        raise AttributeError("learning_rate")

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        self.__dict__["learning_rate"] = value  # Reached where it is no hyperparameter.

    def _set_hyper(self, name: str, value: Any) -> None:
        current = self._hyper.get(name)
        if isinstance(current, Schedule) and not callable(value) and not self._may_drop_schedule():
            raise TypeError(
                f"{self._name} was made with a LearningRateSchedule, so its {name} cannot be set "
                "to a number. Give it a number from the start, or leave out what sets it."
            )
        if engine.is_variable(current) and not callable(value):
            engine.assign(current, value)
            return
        self._hyper[name] = engine.native(value)
        self._track(name, value)
        if self._hypers_created:
            self._make_variable_of(name)

    def _may_drop_schedule(self) -> bool:
        """Whether a number may replace a schedule. Legacy code does that between steps. A callback
        may not, in Keras 2 or 3: the step that `fit()` has traced would keep the schedule."""
        return self not in schedules.read_as_number

    def _get_hyper(self, name: str, dtype: Any = None) -> Any:
        if not self._hypers_created:
            self._create_hypers()
        value = self._hyper[name]
        if isinstance(value, Schedule):
            if name == "learning_rate":
                schedules.note_user(value, self)
            return value
        value = self._call_if_callable(value)
        return math.cast(value, dtype) if dtype else value

    def _create_hypers(self) -> None:
        if not self._hypers_created:
            for name in sorted(self._hyper):
                self._make_variable_of(name)
            self._hypers_created = True

    def _make_variable_of(self, name: str) -> None:
        value = self._hyper[name]
        if not (callable(value) or engine.is_variable(value) or engine.is_tensor(value)):
            array = np.asarray(value, self._dtype_of(name, value))
            self._hyper[name] = self._add_scalar(name, array, array.dtype.name)

    def _dtype_of(self, name: str, value: Any) -> Any:
        """The dtype of a hyperparameter's variable. As in OptimizerV2 it is the value's own, and
        float32 for a Python float, even in a float64 model. Only a built-in hyperparameter that is
        given as an int becomes a float, so that a rate of 1 can later be set to 0.5."""
        dtype = np.asarray(value).dtype
        if dtype.kind != "f" and name not in ("learning_rate", "decay", *self._hyper_names):
            return "int32" if type(value) is int and abs(value) < 2**31 else dtype
        exact = ON_TENSORFLOW and dtype.kind == "f" and isinstance(value, np.generic | np.ndarray)
        return dtype if exact else "float32"

    def _state(self) -> list[Variable]:
        own = super()._state()
        ids = set(map(id, own))
        return own + [v for v in self._hyper.values() if engine.is_variable(v) and id(v) not in ids]

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def _scheduled_lr(self, dtype: Any) -> Tensor:
        rate = self._get_hyper("learning_rate", dtype)
        if isinstance(rate, Schedule):
            return math.cast(rate(math.cast(self.iterations, dtype)), dtype)
        return rate

    def _decayed_lr(self, var_dtype: Any) -> Tensor:
        """This step's rate: lr / (1 + decay * iterations)."""
        rate = self._scheduled_lr(var_dtype)
        if self._initial_decay > 0:
            decay = math.cast(self._initial_decay, var_dtype)
            rate = rate / (1 + decay * math.cast(self.iterations, var_dtype))
        return rate

    def _step_rate(self, dtype: Any) -> Tensor:
        """The rate that the update uses. For all but Nadam, that is the decayed one."""
        return self._decayed_lr(dtype)

    def _serialize_hyperparameter(self, hyperparameter_name: str) -> Any:
        return self._as_config(self._hyper[hyperparameter_name])

    def _as_config(self, value: Any) -> Any:
        if isinstance(value, Schedule):
            return keras.optimizers.schedules.serialize(value)
        value = self._call_if_callable(value)
        if engine.is_variable(value) or engine.is_tensor(value):
            value = engine.to_numpy(value)
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else value

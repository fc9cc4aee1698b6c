"""The optimizer's own variables: the step count, `add_weight`, and the legacy list of weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import keras
import numpy as np

from optcompat._backend import engine
from optcompat._by_identity import distinct
from optcompat._rule import Variable


class VariableList(list[Variable]):
    """Keras 3 reads `optimizer.variables`; legacy code calls `optimizer.variables()`."""

    def __init__(self, everything: Sequence[Variable], legacy: Callable[[], list[Variable]]):
        super().__init__(everything)
        self._legacy = legacy

    def __call__(self) -> list[Variable]:
        return self._legacy()


def resolve_initializer(initializer: Any) -> Any:
    """A callable or a value, from a name, a config, a class or either of those two."""
    if isinstance(initializer, str | dict | type):
        return keras.initializers.get(initializer)
    return initializer


class OwnVariables(engine.Base):
    _mesh: Any = None

    def __init__(self, name: str | None) -> None:
        # Keras 3's constructor is left out: it claims attributes such as `weight_decay` and
        # `_iterations`, to which legacy subclasses give meanings of their own.
        self._init_set_name(name)
        self._use_locking = True
        self._distribution_strategy = engine.current_strategy()
        self._iterations: Variable = None
        self._weights: list[Variable] = []
        self._named: dict[str, Variable] = {}
        """The variables that belong to no weight, such as `iter` and `learning_rate`."""
        self._loaded_early: dict[str, np.ndarray] = {}
        """Loaded values whose variables are not made yet."""

    def _init_set_name(self, name: str | None, zero_based: bool = True) -> None:
        self._name = name or type(self).__name__

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._name = name

    def _check_super_called(self) -> None:
        """Legacy subclasses may set attributes before they call `super().__init__()`."""

    def _distribution_strategy_scope(self) -> AbstractContextManager[Any]:
        return engine.scope(self._distribution_strategy)

    def add_weight(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Any = None,
        initializer: Any = "zeros",
        trainable: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
    ) -> Variable:
        """Make a variable that is saved with the optimizer. It is not added to `weights`."""
        options = {"synchronization": synchronization, "aggregation": aggregation}
        options = {option: value for option, value in options.items() if value is not None}
        initial = self._loaded_early.pop(name, resolve_initializer(initializer))
        variable = self._named[name] = self._new_variable(
            name, shape, dtype or "float32", initial, trainable=bool(trainable), **options
        )
        with engine.outside_tracing():
            self._track(name, variable)
        return variable

    def _new_variable(self, name: str, *what: Any, **options: Any) -> Variable:
        with engine.outside_tracing(), self._distribution_strategy_scope():
            return engine.new_variable(f"{self._name}/{name}", *what, mesh=self._mesh, **options)

    def _add_scalar(self, name: str, value: Any, dtype: Any = "float32") -> Variable:
        return self.add_weight(name, (), dtype, value, **engine.once_per_step())

    @property
    def iterations(self) -> Variable:
        """The number of updates made so far."""
        if self._iterations is None:
            self._iterations = self._add_scalar("iter", 0, engine.COUNTER_DTYPE)
            self._weights.append(self._iterations)
        return self._iterations

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        if self._iterations is not None:
            raise RuntimeError(
                "Cannot set `iterations` to a new variable once the optimizer has its own. "
                "To change the count, call `optimizer.iterations.assign(n)`."
            )
        self._iterations = engine.native(variable)
        self._weights.append(self._iterations)

    @property
    def weights(self) -> list[Variable]:
        """The step count and the slots, in the order in which they were made."""
        return self._weights

    def _state(self) -> list[Variable]:
        """Every variable that a step reads or writes, but for those being trained."""
        return distinct([*self.weights, *self._named.values()])

    @property
    def variables(self) -> VariableList:
        """As a list, all state, as in Keras 3. Called, it gives `weights`, as in Keras 2."""
        state = self._state()
        engine.present_to_keras(state)
        return VariableList(state, lambda: self.weights)

    def get_weights(self) -> list[np.ndarray]:
        return [engine.to_numpy(weight) for weight in self.weights]

    def set_weights(self, weights: Sequence[np.ndarray]) -> None:
        """Take the values of `weights` or of `variables`. Nothing is assigned unless all fits."""
        own = self._state()
        if not shapes_match(weights, own):
            own = self.weights
            weights = self._from_older_weights(weights)
        if len(weights) != len(own):
            raise ValueError(
                f"`set_weights` got a list of length {len(weights)}, but the optimizer was "
                f"expecting {len(own)} weights. If it has not made its slots yet, call "
                "`optimizer.build(model.trainable_variables)` first."
            )
        for variable, value in zip(own, weights, strict=True):
            if not shapes_match([value], [variable]):
                raise ValueError(
                    f"{engine.name_of(variable)} has shape {tuple(variable.shape)}, which is not "
                    f"compatible with the given {np.shape(value)}. Pass the list that "
                    "`get_weights` gave for the same variables."
                )
        for variable, value in zip(own, weights, strict=True):
            engine.assign(variable, value)

    def _from_older_weights(self, weights: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Hook: bring a list that an older release wrote into the order of `weights`."""
        return weights


def shapes_match(values: Sequence[Any], variables: Sequence[Variable]) -> bool:
    return [tuple(np.shape(value)) for value in values] == [tuple(v.shape) for v in variables]

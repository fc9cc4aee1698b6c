"""Standalone Keras's way: `get_updates(loss, params)` builds the whole step, as a graph."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import keras

from optcatalog.eras import KERAS22
from optcatalog.optimizers import CLIPPING
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core.optimizer import Optimizer
from optcompat._core.subclasses import Protocol, is_from_optcompat, overrides
from optcompat._errors import UnsupportedError
from optcompat._phase import followed
from optcompat._rule import Pairs, Tensor, Variable

_METHODS = ("get_updates", "get_gradients")
_HOOKS = ("_resource_apply_dense", "_resource_apply_sparse", "apply_gradients")


def taking_any_loss(method: Callable[..., Any]) -> Callable[..., Any]:
    """A `get_updates` that also takes a symbolic loss, and Keras 1's order of arguments."""

    @functools.wraps(method)
    def get_updates(optimizer: Any, *args: Any, **kwargs: Any) -> list[Any]:
        lists = [arg for arg in args if isinstance(arg, list | tuple | dict)]
        params = kwargs["params"] if "params" in kwargs else lists[0]
        others = (arg for arg in args if not isinstance(arg, list | tuple | dict))
        loss = kwargs["loss"] if "loss" in kwargs else next(others)
        if not isinstance(loss, keras.KerasTensor):
            return method(optimizer, loss=loss, params=params)
        from optcompat._graph.updates import OptimizerStep

        return [OptimizerStep(loss, list(params), _new_step(optimizer, list(params)))]

    return get_updates


def _new_step(optimizer: Any, params: list[Variable]) -> Callable[[Tensor, Pairs], Any]:
    """A function of the loss and its gradients. Making it makes the optimizer's state."""
    if isinstance(optimizer, GraphUpdates) and optimizer._has_own_graph():
        from optcompat._graph.graph_step import GraphStep

        return GraphStep(optimizer, params)
    optimizer.build(params)
    return lambda loss, pairs: optimizer.apply_gradients(pairs)


class GraphUpdates(Optimizer):
    """Takes its steps through `get_updates`, if that or `get_gradients` is the user's."""

    _loss: Tensor = None

    def _has_own_graph(self) -> bool:
        ours = all(is_from_optcompat(getattr(self, name)) for name in _METHODS)
        return not ours and not overrides(type(self), *_HOOKS)

    def _graph_step(self, variables: Sequence[Variable]) -> Any:
        steps = self.__dict__.setdefault("_graph_steps", {})
        key = frozenset(map(engine.key, variables))
        if key not in steps:
            self._note_variables([engine.native(variable) for variable in variables])
            steps[key] = _new_step(self, list(variables))
            self.built = True
        return steps[key]

    def _without_slots(self) -> Self:
        twin = super()._without_slots()
        twin.__dict__.pop("_graph_steps", None)
        return twin

    def build(self, variables: Iterable[Variable]) -> None:
        if not self._has_own_graph():
            super().build(variables)
        elif trainable := [v for v in variables if engine.owner(v).trainable]:
            self._graph_step(trainable)

    def scale_loss(self, loss: Tensor) -> Tensor:
        """`fit` shows the optimizer the loss only here, and some `get_updates` read its value."""
        if self._has_own_graph():
            self._loss = loss
        return super().scale_loss(loss)

    def apply_gradients(self, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._has_own_graph():
            return super().apply_gradients(grads_and_vars, *args, **kwargs)
        pairs = list(grads_and_vars)
        step = self._graph_step([variable for _, variable in pairs])
        return step(self.__dict__.pop("_loss", None), pairs)

    def get_gradients(self, loss: Tensor, params: Any) -> list[Tensor]:
        """Clipped by norm, and then by value."""
        from optcompat._graph import calls

        grads = calls.gradients(loss, params)
        if any(grad is None for grad in grads):
            raise ValueError("The loss has no gradient for one of the weights that are trained.")
        norm = getattr(self, "clipnorm", None)
        if norm and not followed(self._era).has(Trait.GLOBAL_CLIPNORM):
            grads = [calls.call("clipnorm", engine.clip_by_norm, (g, norm), {}) for g in grads]
        elif norm := getattr(self, "global_clipnorm", None) or norm:
            grads = list(calls.call("clipnorm", engine.clip_by_global_norm, (grads, norm), {}))
        if limit := getattr(self, "clipvalue", None):
            grads = [calls.call("clipvalue", engine.clip_by_value, (g, limit), {}) for g in grads]
        return grads

    @property
    def weights(self) -> list[Variable]:
        return self._weights

    @weights.setter
    def weights(self, variables: Iterable[Variable]) -> None:
        self._weights = list(variables)


class BuiltInUpdates(GraphUpdates):
    """A built-in class of standalone Keras, as subclasses and wrappers on `get_updates` use it."""

    @property
    def initial_decay(self) -> float:
        return self._initial_decay

    @initial_decay.setter
    def initial_decay(self, value: float) -> None:
        self._initial_decay = value

    def _set_hyper(self, name: str, value: Any) -> None:
        """Wrappers put an expression in a hyperparameter's place, as `lr = lr * factor`."""
        varies = hasattr(value, "formula") or not hasattr(value, "numpy")
        if engine.is_tensor(value) and not engine.is_variable(value) and varies and ON_TENSORFLOW:
            self._hyper[name] = value
        else:
            super()._set_hyper(name, value)

    @taking_any_loss
    def get_updates(self, loss: Tensor, params: Any) -> list[Any]:
        from optcompat._graph.graph_step import updates_by_rule

        self.updates = updates_by_rule(self, self.get_gradients(loss, params), params)
        return self.updates


class _Unset:
    """An attribute that is missing until it is set: subclasses ask `hasattr(self, "clipnorm")`."""

    def __get__(self, optimizer: Any, owner: type) -> Any:
        raise AttributeError


class StandaloneOptimizer(GraphUpdates):
    """Standalone Keras's base class. The subclass keeps its variables in plain attributes."""

    _era = KERAS22
    clipnorm = clipvalue = global_clipnorm = _Unset()
    __setattr__ = object.__setattr__  # type: ignore[assignment]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        optimizer = super().__new__(cls)
        Optimizer.__init__(optimizer, None)  # Here, since some subclasses never call `__init__`.
        for option in CLIPPING:
            del optimizer.__dict__[option]
        return optimizer

    def __init__(self, name: str | None = None, **limits: Any) -> None:
        if unknown := limits.keys() - {"clipnorm", "clipvalue"}:
            raise TypeError(f"Unexpected keyword argument passed to optimizer: {min(unknown)}.")
        self.__dict__.update(limits, updates=[], _name=name or self._name)

    def __getattr__(self, name: str) -> Any:
        if name == "lr" and "learning_rate" in vars(self):
            return self.learning_rate
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    @property
    def learning_rate(self) -> Any:
        rate = vars(self).get("learning_rate")
        return self.lr if rate is None else rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        """Keras 3's callbacks assign a number, where Keras 2's called `K.set_value`."""
        current = vars(self).get("learning_rate", vars(self).get("lr"))
        if current is None and not engine.is_tensor(value) and self.built:
            current = self.lr  # A wrapper's property.
        if engine.is_variable(current) and not engine.is_tensor(value):
            engine.assign(current, value)
        else:
            self.__dict__["learning_rate"] = value

    @property
    def iterations(self) -> Variable:
        if self._iterations is None:  # Only Keras 3 can be asking.
            self._iterations = self._add_scalar("iter", 0, engine.COUNTER_DTYPE)
        return self._iterations

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        self._iterations = variable

    def _state(self) -> list[Variable]:
        return list(self.weights)

    def get_config(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("clipnorm", "clipvalue") if name in vars(self)}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)


def _is_used_by(cls: type) -> bool:
    return bool(overrides(cls, "get_updates")) and not overrides(cls, *_HOOKS)


def _adapt(cls: Any) -> None:
    if "get_updates" in vars(cls):
        cls.get_updates = taking_any_loss(cls.get_updates)
    if not issubclass(cls, GraphUpdates) and not hasattr(cls, "_update_rule"):
        others = [base for base in cls.__bases__ if not is_from_optcompat(base)]
        cls.__bases__ = (*others, StandaloneOptimizer)


def _check(cls: type) -> None:
    if not ON_TENSORFLOW:
        raise UnsupportedError(
            f"{cls.__name__} builds a TensorFlow graph in `get_updates`, and Keras is running on "
            f"{keras.backend.backend()}. Set KERAS_BACKEND=tensorflow."
        )
    if not issubclass(cls, GraphUpdates):
        raise UnsupportedError(
            f"{cls.__name__} overrides `get_updates` of a tf.keras class. TensorFlow 1's fit() "
            "called it and TensorFlow 2's did not. To have it called, derive the class from "
            "`optcompat.keras23`'s; otherwise remove the method."
        )


PROTOCOL = Protocol(_is_used_by, _adapt, _check)

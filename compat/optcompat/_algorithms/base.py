"""Puts a `Rule` behind the OptimizerV2 hooks, so that subclasses can call and replace each."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np

from optcompat._backend import engine, math
from optcompat._core.optimizer import Optimizer
from optcompat._core.subclasses import is_from_optcompat
from optcompat._rule import ApplyState, Pairs, Rule, Tensor, Tensors, Variable

# What runs inside the loop over variables. If a subclass or a patch replaces any of it, the loop
# is not traced, so that the replacement's Python runs at every eager step.
_TRACED = (
    "_prepare",
    "_prepare_local",
    "_resource_apply_dense",
    "_resource_apply_sparse",
    "_resource_apply_sparse_duplicate_indices",
    "get_slot",
)


class Algorithm(Optimizer):
    _HAS_AGGREGATE_GRAD = True
    _setting_names: ClassVar[tuple[str, ...]] = ()
    """The plain attributes that the config holds."""
    _slots_by_variable: ClassVar[bool] = False
    """Whether `weights` lists each variable's slots together, rather than each kind of slot."""

    def __init__(
        self, name: str, kwargs: dict[str, Any], learning_rate: Any, **hypers: Any
    ) -> None:
        super().__init__(name, **kwargs)
        self._traced_steps = engine.TracedSteps()
        self._set_hyper("learning_rate", kwargs.get("lr", learning_rate))
        self._set_hyper("decay", self._initial_decay)
        for hyper, value in hypers.items():
            self._set_hyper(hyper, value)

    def _without_slots(self) -> Self:
        twin = super()._without_slots()
        twin._traced_steps = engine.TracedSteps()
        return twin

    def _update_rule(self) -> Rule:
        raise NotImplementedError

    def _rule_for(self, var: Variable) -> Rule:
        return self._update_rule()

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        """The scalars that the rule reads, under the names that legacy subclasses read too."""
        raise NotImplementedError

    def _choices_by_variable(self, variables: Sequence[Variable]) -> Hashable:
        """What the step does differently for some variables. A trace holds for one value."""
        return None

    def _slot_initializer(self, slot_name: str) -> Any:
        return "zeros"

    def _hyper_tensor(self, name: str, dtype: Any) -> Tensor:
        return math.convert_to_tensor(self._get_hyper(name, dtype))

    def _expected_slots(self) -> tuple[str, ...] | None:
        if _replaces(self, "_create_slots"):
            return None
        return self._update_rule().slots + self._keras3.slot_names()

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        names = self._update_rule().slots
        var_list = [
            var for var in var_list if not self._slots.get(engine.key(var), {}).keys() >= set(names)
        ]
        if self._slots_by_variable:
            order = [(var, name) for var in var_list for name in names]
        else:
            order = [(var, name) for name in names for var in var_list]
        for var, name in order:
            self.add_slot(var, name, self._slot_initializer(name))

    def _prepare_local(self, var_device: Any, var_dtype: Any, apply_state: ApplyState) -> None:
        super()._prepare_local(var_device, var_dtype, apply_state)
        local = apply_state[var_device, var_dtype]
        local.update(self._step_coefficients(var_dtype, local["lr_t"]))

    def _operands(self, var: Variable, apply_state: Any) -> tuple[Rule, Tensors, Variable, Tensors]:
        var = engine.native(var)
        rule = self._rule_for(var)
        slots = {name: self.get_slot(var, name) for name in rule.slots}
        return rule, self._coefficients_for(var, apply_state), var, slots

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: Any = None) -> Any:
        operands = self._operands(var, apply_state)
        return engine.dense_step(*operands, grad, by_rows=not self._sparse_as_dense)

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> Any:
        return engine.sparse_step(*self._operands(var, apply_state), grad, indices)

    def _update_variables(self, strategy: Any, pairs: Pairs, apply_state: ApplyState) -> None:
        step = super()._update_variables
        if _replaces(self, *_TRACED) or not pairs:
            step(strategy, pairs, apply_state)
        else:
            settings = (
                self._update_rule(),
                self._choices_by_variable([variable for _, variable in pairs]),
            )
            self._traced_steps.run(
                settings, pairs, apply_state, lambda *args: step(strategy, *args)
            )

    def get_config(self) -> dict[str, Any]:
        hypers = {
            n: self._serialize_hyperparameter(n) for n in ("learning_rate", *self._hyper_names)
        }
        settings = {name.lstrip("_"): getattr(self, name) for name in self._setting_names}
        return {**super().get_config(), "decay": self._initial_decay, **hypers, **settings}


def _replaces(optimizer: Algorithm, *names: str) -> bool:
    """Whether a subclass, or a patch of the class or the object, replaces one of these methods."""
    holders = (vars(holder) for holder in (optimizer, *type(optimizer).__mro__))
    members = (held[name] for held in holders for name in names if name in held)
    return not all(map(is_from_optcompat, members))


class WithoutSavedCount(Algorithm):
    """Standalone Keras 2.2 left the step count out of this optimizer's weights."""

    def _from_older_weights(self, weights: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return [np.array(0), *weights] if len(weights) == len(self.weights) - 1 else weights


def uses_momentum(momentum: Any) -> bool:
    """Whether a momentum slot is kept: always, if its value can change later."""
    if callable(momentum) or engine.is_variable(momentum) or engine.is_tensor(momentum):
        return True
    if not 0 <= momentum <= 1:
        raise ValueError(f"`momentum` must be between 0 and 1, not {momentum}.")
    return bool(momentum > 0)


def filled_with(value: float) -> Callable[..., Tensor]:
    """An initializer. Keras's `Constant` makes two tensors of the full size, where one will do."""
    return lambda shape, dtype: math.broadcast_to(math.convert_to_tensor(value, dtype), shape)


def epsilon_or_default(epsilon: float | None) -> float:
    """None, and 0 too, mean Keras's default."""
    return epsilon or keras.backend.epsilon()


def moments(c: Tensors, g: Tensor, s: Tensors) -> dict[str, Tensor]:
    """The moving averages of the gradient and of its square, as Adam keeps them."""
    m = c["beta_1_t"] * s["m"] + c["one_minus_beta_1_t"] * g
    v = c["beta_2_t"] * s["v"] + c["one_minus_beta_2_t"] * math.square(g)
    return {"m": m, "v": v, "vhat": math.maximum(s["vhat"], v)} if "vhat" in s else {"m": m, "v": v}


class Moments(Algorithm):
    """What Adam and its kin share."""

    _hyper_names: ClassVar[tuple[str, ...]] = ("beta_1", "beta_2")
    _setting_names: ClassVar[tuple[str, ...]] = ("epsilon",)

    def __init__(self, *args: Any, epsilon: float | None, **hypers: Any) -> None:
        super().__init__(*args, **hypers)
        self.epsilon = epsilon_or_default(epsilon)

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        step = math.cast(self.iterations + 1, dtype)
        c = {"epsilon": math.convert_to_tensor(self.epsilon, dtype)}
        for name in ("beta_1", "beta_2"):
            beta = c[f"{name}_t"] = self._hyper_tensor(name, dtype)
            c[f"one_minus_{name}_t"], c[f"{name}_power"] = 1 - beta, math.power(beta, step)
        return c

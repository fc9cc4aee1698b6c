from collections.abc import Sequence
from typing import Any, Self

from optcompat import _lookup
from optcompat._algorithms.addons.common import register
from optcompat._backend import engine, math
from optcompat._by_identity import distinct
from optcompat._core.optimizer import Optimizer
from optcompat._core.updates import state_keyword
from optcompat._rule import ApplyState, Tensor, Variable


@register
class Lookahead(Optimizer):
    """Lookahead (Zhang et al., 2019), around a legacy optimizer. After every `sync_period` steps:

        slow = slow + slow_step_size * (w - slow)
        w = slow

    Only the inner optimizer's update is used. Its clipping and its exclusions from decoupled weight
    decay have no effect, as in Addons: give the limits to Lookahead.
    """

    _HAS_AGGREGATE_GRAD = True

    def __init__(
        self,
        optimizer: Any,
        sync_period: int = 6,
        slow_step_size: Any = 0.5,
        name: str = "Lookahead",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, **kwargs)
        self._optimizer = _lookup.get(optimizer)
        if not isinstance(self._optimizer, Optimizer):
            raise TypeError(
                f"Lookahead drives the hooks of a legacy optimizer, which {optimizer!r} is not. "
                "Use the optcompat class of that name."
            )
        self._set_hyper("sync_period", sync_period)
        self._set_hyper("slow_step_size", slow_step_size)
        self._track("lh_base_optimizer", self._optimizer)

    @property
    def learning_rate(self) -> Any:
        return self._optimizer.learning_rate

    @learning_rate.setter
    def learning_rate(self, value: Any) -> None:
        self._optimizer.learning_rate = value

    def _step_rate(self, dtype: Any) -> Tensor:
        return self._optimizer._step_rate(dtype)

    @property
    def weights(self) -> list[Variable]:
        return self._weights + self._optimizer.weights

    def _state(self) -> list[Variable]:
        return distinct([*super()._state(), *self._optimizer._state()])

    def _create_hypers(self) -> None:
        """Its own two settings stay plain numbers, and the inner optimizer counts with it."""
        self._optimizer._iterations = self.iterations
        self._optimizer._create_hypers()

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        self._optimizer._note_variables(var_list)
        self._optimizer._create_slots(var_list)
        for var in var_list:
            self.add_slot(var, "slow", var)

    def _prepare(self, var_list: Sequence[Variable]) -> ApplyState:
        return self._optimizer._prepare(var_list)

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: Any = None) -> Any:
        inner = self._optimizer
        inner._resource_apply_dense(
            grad, var, **state_keyword(apply_state, inner._dense_apply_args)
        )
        return self._look_ahead(var)

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> Any:
        state = state_keyword(apply_state, self._optimizer._sparse_apply_args)
        self._optimizer._resource_apply_sparse(grad, var, indices, **state)
        return self._look_ahead(var)

    def _look_ahead(self, var: Variable) -> Any:
        slot = self.get_slot(var, "slow")
        period = self._get_hyper("sync_period", self.iterations.dtype)
        due = (math.convert_to_tensor(self.iterations) + 1) % period == 0
        slow, fast = math.convert_to_tensor(slot), math.convert_to_tensor(var)
        between = slow + self._get_hyper("slow_step_size", var.dtype) * (fast - slow)
        slot.assign(math.where(due, between, slow))
        var.assign(math.where(due, between, fast))
        return engine.finished()

    def get_config(self) -> dict[str, Any]:
        own = {name: self._serialize_hyperparameter(name) for name in self._hyper}
        return {**super().get_config(), "optimizer": _lookup.serialize(self._optimizer), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        inner = _lookup.LEGACY.get(config["optimizer"], custom_objects=custom_objects)
        return cls(**{**config, "optimizer": inner})

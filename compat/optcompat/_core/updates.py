"""The hooks that update one variable, and the loop that calls them."""

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from optcompat._backend import engine, math
from optcompat._core.slots import Slots
from optcompat._rule import ApplyState, Pairs, Tensor, Variable


def state_keyword(apply_state: ApplyState | None, parameters: Sequence[str]) -> dict[str, Any]:
    """`apply_state` is passed only to a hook that has the parameter. Older subclasses lack it."""
    return {"apply_state": apply_state} if "apply_state" in parameters else {}


class Updates(Slots):
    def _update_variables(self, strategy: Any, pairs: Pairs, apply_state: ApplyState) -> None:
        dense = state_keyword(apply_state, self._dense_apply_args)
        sparse = state_keyword(apply_state, self._sparse_apply_args)

        def update(var: Variable, grad: Tensor, whole: Callable[[], Variable]) -> None:
            if not engine.is_sparse(grad):
                self._resource_apply_dense(grad, var, **dense)
            else:
                self._check_sparse_variable(whole())
                self._resource_apply_sparse_duplicate_indices(
                    grad.values, var, grad.indices, **sparse
                )
                engine.end_sparse_access(var)

        for gradient, variable in pairs:
            engine.update(strategy, variable, update, gradient, lambda v=variable: engine.owner(v))

    def _check_sparse_variable(self, variable: Variable) -> None:
        if variable.constraint is not None:
            raise RuntimeError(
                f"Cannot use a constraint function on a sparse variable ({variable.name}). "
                "Remove the constraint, or pass `sparse_as_dense=True` to the optimizer."
            )

    def _prepare(self, var_list: Sequence[Variable]) -> ApplyState:
        apply_state: ApplyState = {}
        for device, dtype in engine.places(var_list):
            apply_state[device, dtype] = {}
            with engine.on_device(device):
                self._prepare_local(device, dtype, apply_state)
        return apply_state

    def _prepare_local(self, var_device: Any, var_dtype: Any, apply_state: ApplyState) -> None:
        """Hook: compute, once a step, what all variables of one device and dtype share."""
        if "learning_rate" in self._hyper:
            rate = math.convert_to_tensor(self._step_rate(var_dtype))
            apply_state[var_device, var_dtype]["lr_t"] = rate

    def _fallback_apply_state(self, var_device: Any, var_dtype: Any) -> dict[str, Tensor]:
        state: ApplyState = {(var_device, var_dtype): {}}
        self._prepare_local(var_device, var_dtype, state)
        return state[var_device, var_dtype]

    def _coefficients_for(self, var: Variable, apply_state: ApplyState | None) -> dict[str, Tensor]:
        place = engine.place(var)
        return (apply_state or {}).get(place) or self._fallback_apply_state(*place)

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: Any = None) -> Any:
        """Hook: update one variable."""
        raise NotImplementedError(f"{type(self).__name__} must write `_resource_apply_dense`.")

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> Any:
        """Hook: update one variable from a gradient on the distinct rows `indices`."""
        raise NotImplementedError(
            f"{type(self).__name__} must write `_resource_apply_sparse` to train {var.name}, "
            "or be given `sparse_as_dense=True`."
        )

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, var: Variable, indices: Tensor, **kwargs: Any
    ) -> Any:
        summed, rows = engine.sum_repeated_rows(grad, indices)
        return self._resource_apply_sparse(summed, var, rows, **kwargs)

    def _resource_scatter_add(self, x: Variable, i: Tensor, v: Tensor) -> Tensor:
        engine.scatter_add(x, i, v)
        return x.value()

    def _resource_scatter_update(self, x: Variable, i: Tensor, v: Tensor) -> Tensor:
        engine.scatter_update(x, i, v)
        return x.value()

    @cached_property
    def _dense_apply_args(self) -> list[str]:
        return ["self", *inspect.signature(self._resource_apply_dense).parameters]

    @cached_property
    def _sparse_apply_args(self) -> list[str]:
        return ["self", *inspect.signature(self._resource_apply_sparse).parameters]

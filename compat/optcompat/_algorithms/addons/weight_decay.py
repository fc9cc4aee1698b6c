import warnings
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from optcompat._algorithms.adam import Adam
from optcompat._algorithms.addons.common import (
    name_matches,
    register,
    schedule_from_config,
    step_decay,
)
from optcompat._algorithms.base import Algorithm
from optcompat._algorithms.sgd import SGD
from optcompat._backend import engine, math
from optcompat._rule import ApplyState, Tensor, Variable


class DecoupledWeightDecayExtension(Algorithm if TYPE_CHECKING else object):  # type: ignore[misc]
    """Decoupled weight decay (Loshchilov and Hutter, 2019), mixed into a legacy optimizer.

        w = w - weight_decay * w                    and then the optimizer's own step

    The decay is not multiplied by the rate, as it is in Keras's AdamW. Rows absent from a sparse
    gradient do not decay. `exclude_from_weight_decay` lists regular expressions for variables'
    names, and `apply_gradients` takes `decay_var_list`, which names the variables to decay instead.
    """

    _decay_var_list: set[Hashable] | None = None

    def __init__(
        self, weight_decay: Any, exclude_from_weight_decay: list[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._set_hyper("weight_decay", weight_decay)
        self.exclude_from_weight_decay = exclude_from_weight_decay

    def minimize(
        self,
        loss: Any,
        var_list: Any,
        grad_loss: Tensor = None,
        name: str | None = None,
        decay_var_list: Sequence[Variable] | None = None,
        tape: Any = None,
    ) -> Any:
        if decay_var_list:
            warnings.warn(
                "`minimize` ignores `decay_var_list`, as it did in Addons. Pass that to "
                "`apply_gradients`, or use `exclude_from_weight_decay`.",
                stacklevel=2,
            )
        return super().minimize(loss, var_list, grad_loss=grad_loss, name=name, tape=tape)

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Any]],
        name: str | None = None,
        decay_var_list: Sequence[Variable] | None = None,
        **kwargs: Any,
    ) -> Any:
        pairs, patterns = list(grads_and_vars), self.exclude_from_weight_decay
        variables = (engine.native(variable) for _, variable in pairs)
        decayed = decay_var_list or [v for v in variables if not name_matches(v, patterns)]
        self._decay_var_list = set(map(engine.key, decayed)) if decay_var_list or patterns else None
        return super().apply_gradients(pairs, name=name, **kwargs)

    def _do_use_weight_decay(self, var: Variable) -> bool:
        return self._decay_var_list is None or engine.key(var) in self._decay_var_list

    def _choices_by_variable(self, variables: Sequence[Variable]) -> Hashable:
        return tuple(map(self._do_use_weight_decay, variables))

    def _decayed_wd(self, var_dtype: Any) -> Tensor:
        return step_decay(self, var_dtype)

    def _prepare_local(self, var_device: Any, var_dtype: Any, apply_state: ApplyState) -> None:
        super()._prepare_local(var_device, var_dtype, apply_state)
        apply_state[var_device, var_dtype]["wd_t"] = math.convert_to_tensor(
            self._decayed_wd(var_dtype)
        )

    def _decay_weights_op(self, var: Variable, apply_state: Any = None) -> None:
        if self._do_use_weight_decay(var):
            share = self._coefficients_for(var, apply_state)["wd_t"]
            var.assign_sub(share * math.convert_to_tensor(var))

    def _decay_weights_sparse_op(
        self, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> None:
        if self._do_use_weight_decay(var):
            share = self._coefficients_for(var, apply_state)["wd_t"]
            engine.scatter_add(var, indices, -share * engine.gather(var, indices, indices))

    def _resource_apply_dense(self, grad: Tensor, var: Variable, apply_state: Any = None) -> Any:
        rows = None if self._sparse_as_dense else engine.present_rows(var, grad)
        if rows is None:
            self._decay_weights_op(var, apply_state=apply_state)
        elif not isinstance(self, SGD) or self._momentum:  # Plain SGD skips the sparse hook.
            before = math.convert_to_tensor(var) * 1
            self._decay_weights_op(var, apply_state=apply_state)
            var.assign(math.where(rows, math.convert_to_tensor(var), before))
        return super()._resource_apply_dense(grad, var, apply_state=apply_state)

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> Any:
        self._decay_weights_sparse_op(var, indices, apply_state=apply_state)
        return super()._resource_apply_sparse(grad, var, indices, apply_state=apply_state)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "weight_decay": self._serialize_hyperparameter("weight_decay"),
            "exclude_from_weight_decay": self.exclude_from_weight_decay,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        decay = schedule_from_config(config["weight_decay"], custom_objects)
        return super().from_config({**config, "weight_decay": decay}, custom_objects)


def extend_with_decoupled_weight_decay(base_optimizer: Any) -> Any:
    """A subclass of a legacy optimizer whose first argument is `weight_decay`."""

    class OptimizerWithDecoupledWeightDecay(DecoupledWeightDecayExtension, base_optimizer):
        pass

    return OptimizerWithDecoupledWeightDecay


@register
class SGDW(DecoupledWeightDecayExtension, SGD):  # type: ignore[misc]
    """SGD with decoupled weight decay. Without momentum, sparse gradients bring no decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        momentum: Any = 0.0,
        nesterov: bool = False,
        name: str = "SGDW",
        **kwargs: Any,
    ) -> None:
        kwargs.update(learning_rate=learning_rate, momentum=momentum, nesterov=nesterov)
        super().__init__(weight_decay, name=name, **kwargs)


@register
class AdamW(DecoupledWeightDecayExtension, Adam):  # type: ignore[misc]
    """Adam with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-7,
        amsgrad: bool = False,
        name: str = "AdamW",
        **kwargs: Any,
    ) -> None:
        kwargs.update(learning_rate=learning_rate, beta_1=beta_1, beta_2=beta_2, epsilon=epsilon)
        super().__init__(weight_decay, amsgrad=amsgrad, name=name, **kwargs)

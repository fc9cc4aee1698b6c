from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.base import Algorithm, uses_momentum
from optcompat._backend import engine
from optcompat._registry import register
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors, Variable


@dataclass(frozen=True)
class SGDRule(Rule):
    name = "SGD"
    reads_weights = False
    nesterov: bool

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        descent = c["lr_t"] * g
        if not self.slots:
            return w - descent, {}
        m = engine.settled({"momentum": c["momentum"] * s["momentum"] - descent})["momentum"]
        return w + (c["momentum"] * m - descent if self.nesterov else m), {"momentum": m}


@register
class SGD(Algorithm):
    """Gradient descent with momentum (Sutskever et al., 2013).

        m = momentum * m - lr * g
        w = w + m                           with nesterov: w = w + momentum * m - lr * g

    Rows absent from a sparse gradient keep their weights and their momentum.
    """

    _hyper_names = ("momentum",)
    _setting_names = ("nesterov",)

    def __init__(
        self,
        learning_rate: Any = 0.01,
        momentum: Any = 0.0,
        nesterov: bool = False,
        name: str = "SGD",
        **kwargs: Any,
    ) -> None:
        super().__init__(name, kwargs, learning_rate, momentum=momentum)
        self._momentum = uses_momentum(momentum)
        self.nesterov = nesterov

    def _update_rule(self) -> SGDRule:
        slots = ("momentum",) if self._momentum else ()
        return SGDRule(slots, AbsentRows.FROZEN, bool(self.nesterov))

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> Tensors:
        return {"momentum": self._hyper_tensor("momentum", dtype)}

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, var: Variable, indices: Tensor, **kwargs: Any
    ) -> Any:
        if self._momentum:
            return super()._resource_apply_sparse_duplicate_indices(grad, var, indices, **kwargs)
        # The step is linear in the gradient, so repeated rows add up by themselves.
        _, c, var, _ = self._operands(var, kwargs.get("apply_state"))
        return engine.scatter_add(var, indices, grad * -c["lr_t"])

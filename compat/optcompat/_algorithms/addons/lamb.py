from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from optcompat._algorithms.addons.common import name_matches, register
from optcompat._algorithms.base import Moments, moments
from optcompat._backend import engine, math
from optcompat._rule import AbsentRows, Rule, Tensor, Tensors, Variable


@dataclass(frozen=True)
class LAMBRule(Rule):
    name = "LAMB"
    decays: bool = True
    adapts: bool = True

    def __call__(self, c: Tensors, w: Tensor, g: Tensor, s: Tensors) -> tuple[Tensor, Tensors]:
        s = engine.settled(moments(c, g, s))
        root = math.sqrt(s["v"] / (1 - c["beta_2_power"]))
        update = s["m"] / (1 - c["beta_1_power"]) / (root + c["epsilon"])
        if self.decays:
            update = update + c["weight_decay"] * w
        rate = c["lr_t"]
        if self.adapts:
            size, length = (math.sqrt(math.sum(math.square(x))) for x in (w, update))
            rate = math.where((size > 0) & (length > 0), size / length * rate, rate)
        return w - rate * update, s


@register
class LAMB(Moments):
    """Layer-wise adaptive moments (You et al., 2020), with Adam's m and v.

        update = m / (1 - beta_1^t) / (sqrt(v / (1 - beta_2^t)) + epsilon) + weight_decay * w
        w = w - lr * |w| / |update| * update            the ratio is 1 if either norm is 0

    The two exclusions list regular expressions for variables' names; the second defaults to the
    first. Rows absent from a sparse gradient see a zero gradient.
    """

    _hyper_names = ("weight_decay", "beta_1", "beta_2")
    _setting_names = ("epsilon", "exclude_from_weight_decay", "exclude_from_layer_adaptation")

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta_1: Any = 0.9,
        beta_2: Any = 0.999,
        epsilon: float | None = 1e-6,
        weight_decay: Any = 0.0,
        exclude_from_weight_decay: Any = None,
        exclude_from_layer_adaptation: Any = None,
        name: str = "LAMB",
        **kwargs: Any,
    ) -> None:
        decay = kwargs.pop("weight_decay_rate", weight_decay)  # Its name up to Addons 0.15.
        hypers = {"beta_1": beta_1, "beta_2": beta_2, "weight_decay": decay}
        super().__init__(name, kwargs, learning_rate, epsilon=epsilon, **hypers)
        self.exclude_from_weight_decay = exclude_from_weight_decay  # type: ignore[method-assign]
        self.exclude_from_layer_adaptation = (
            exclude_from_layer_adaptation or exclude_from_weight_decay
        )

    def _do_use_weight_decay(self, variable: Variable) -> bool:
        return not name_matches(variable, vars(self)["exclude_from_weight_decay"])

    def _do_layer_adaptation(self, variable: Variable) -> bool:
        return not name_matches(variable, self.exclude_from_layer_adaptation)

    def _update_rule(self) -> LAMBRule:
        return LAMBRule(("m", "v"), AbsentRows.COAST)

    def _rule_for(self, var: Variable) -> LAMBRule:
        choices = self._do_use_weight_decay(var), self._do_layer_adaptation(var)
        return LAMBRule(("m", "v"), AbsentRows.COAST, *choices)

    def _choices_by_variable(self, variables: Sequence[Variable]) -> Hashable:
        return tuple(map(self._rule_for, variables))

    def _step_coefficients(self, dtype: Any, rate: Tensor) -> dict[str, Tensor]:
        decay = self._hyper_tensor("weight_decay", dtype)
        return {**super()._step_coefficients(dtype, rate), "weight_decay": decay}

    def _resource_apply_sparse(
        self, grad: Tensor, var: Variable, indices: Tensor, apply_state: Any = None
    ) -> Any:
        # The norms are those of the whole variable, so no row can be stepped by itself.
        dense = engine.rows_to_dense(grad, indices, var)
        return engine.dense_step(*self._operands(var, apply_state), dense, by_rows=False)

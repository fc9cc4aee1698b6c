"""The optimizers of tf.keras 2.11 to 2.15, and Keras 2's DTensor optimizers (`mesh=`).

They have the interface of `optcompat.Optimizer`, and the maths that Keras 3 inherited from them,
except that repeated rows of a sparse gradient are summed first, as they were in Keras 2, and that
Nadam's momentum product advances as it did in `fit`.
"""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from optcatalog.eras import TF215
from optcatalog.optimizers import NEW_LAYOUTS
from optcompat import _algorithms
from optcompat._algorithms.base import Algorithm
from optcompat._algorithms.nadam import shares
from optcompat._arguments import bind_arguments
from optcompat._backend import engine, math
from optcompat._lookup import Lookup
from optcompat._protocols.update_step import BUILT_IN, Optimizer
from optcompat._registry import register
from optcompat._rule import AbsentRows, ApplyState, Tensor, Variable

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSprop",
    "deserialize",
    "get",
]

_SHARED_POSITIONAL = (
    "weight_decay",
    "clipnorm",
    "clipvalue",
    "global_clipnorm",
    "use_ema",
    "ema_momentum",
    "ema_overwrite_frequency",
    "jit_compile",
    "name",
)


def _register(cls: Any) -> Any:
    cls._signature = cls.__name__
    BUILT_IN[cls.__name__] = cls
    return register(cls, prefix="experimental.")


class _Experimental(Optimizer, Algorithm):
    _writes_update_step = False
    _signature: str
    """The class's name in the catalog."""

    def __init__(self, *args: Any, mesh: Any = None, **kwargs: Any) -> None:
        own = TF215.classes[self._signature].positional
        order = (*own, *(name for name in _SHARED_POSITIONAL if name not in own))
        self._init_legacy_base(
            bind_arguments(self._signature, order, args, {**kwargs, "mesh": mesh})
        )

    def _update_rule(self) -> Any:
        rule: Any = super()._update_rule()
        changes: dict[str, Any] = {}
        if hasattr(rule, "epsilon_inside_root"):
            changes["epsilon_inside_root"] = True
        if rule.slots and rule.name != "Adagrad":  # Else a zero gradient changes nothing.
            changes["absent_rows"] = AbsentRows.COAST
        return dataclasses.replace(rule, **changes)

    # What a subclass with an `update_step` of its own uses

    def build(self, var_list: Iterable[Variable]) -> None:
        super().build(var_list)
        self._built = True

    def _build_for_step(self, variables: Sequence[Variable]) -> None:
        if variables and (self._writes_update_step or type(self).build is not _Experimental.build):
            super()._build_for_step(variables)

    def _make_variable_of(self, name: str) -> None:
        # The other settings were plain numbers, on which such a subclass may branch.
        if name == "learning_rate" or not self._writes_update_step:
            super()._make_variable_of(name)

    def _expected_slots(self) -> tuple[str, ...] | None:
        return super()._expected_slots() if type(self).build is _Experimental.build else None

    def __getattr__(self, name: str) -> Any:
        """A list of slots such as `_momentums`, in the order of `_index_dict`."""
        for slot, attribute in NEW_LAYOUTS[self._signature].lists.items():
            if name == attribute and "_index_dict" in self.__dict__:
                return [self.add_slot(self._met[key], slot) for key in self._index_dict]
        return super().__getattr__(name)

    def update_step(self, gradient: Tensor, variable: Variable) -> None:
        if engine.is_sparse(gradient):
            self._resource_apply_sparse(gradient.values, variable, gradient.indices)
        else:
            self._resource_apply_dense(gradient, variable)


@_register
class SGD(_Experimental, _algorithms.SGD):
    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        kwargs.pop("amsgrad", None)  # The DTensor class took it, to no effect.
        return kwargs


@_register
class RMSprop(_Experimental, _algorithms.RMSprop):
    pass


@_register
class Adam(_Experimental, _algorithms.Adam):
    _slots_by_variable = True


@_register
class AdamW(Adam):
    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {"weight_decay": 0.004, "name": "AdamW", **kwargs}


@_register
class Adamax(_Experimental, _algorithms.Adamax):
    _slots_by_variable = True


@_register
class Nadam(_Experimental, _algorithms.Nadam):
    """The legacy Nadam with `schedule_decay=1`, whose product P advances once for each variable.

    So it did in `fit` and in any `tf.function`, since it counted its advances in Python. Of n
    variables, the k-th skipped its advance in step n + k - 1. An eager step on TensorFlow advances
    P once.
    """

    _slots_by_variable = True
    _turns: Mapping[Hashable, int] = {}
    """In a traced step, each variable's place in the order of the updates, from 1."""

    def _legacy_arguments(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**kwargs, "schedule_decay": 1.0}

    def _check_rate(self, rate: Any) -> None:
        """A schedule is allowed."""

    def _prepare(self, var_list: Sequence[Variable]) -> ApplyState:
        in_turns = len(var_list) > 1 and not engine.steps_eagerly()
        self._turns = {engine.key(v): turn for turn, v in enumerate(var_list, 1) if in_turns}
        return super()._prepare(var_list)

    def _advances(self, turn: int, dtype: Any) -> Tensor:
        """How often this step has advanced the product, up to and with this variable."""
        skipping = math.convert_to_tensor(self.iterations) + 2 - len(self._turns)
        return turn - math.cast((skipping >= 1) & (skipping <= turn), dtype)

    def _factor_of_step(self, dtype: Any) -> Tensor:
        mu = self._mu(1, dtype)
        return math.power(mu, self._advances(len(self._turns), dtype)) if self._turns else mu

    def _coefficients_for(self, var: Variable, apply_state: ApplyState | None) -> dict[str, Tensor]:
        c = super()._coefficients_for(var, apply_state)
        if turn := self._turns.get(engine.key(var)):
            factor = math.power(c["m_t"], self._advances(turn, var.dtype))
            return c | shares(c, math.cast(self._m_cache_read, var.dtype) * factor)
        return c

    def _copyable(self) -> dict[str, Any]:
        return {**super()._copyable(), "_turns": {}}


@_register
class Adagrad(_Experimental, _algorithms.Adagrad):
    pass


@_register
class Adadelta(_Experimental, _algorithms.Adadelta):
    _slots_by_variable = True


@_register
class Ftrl(_Experimental, _algorithms.Ftrl):
    pass


_LOOKUP = Lookup(TF215, BUILT_IN)
get, deserialize = _LOOKUP.get, _LOOKUP.deserialize

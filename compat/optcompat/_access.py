"""An optimizer's state, for the converter, which then needs none of the private attributes."""

from collections.abc import Sequence
from typing import Any

from optcatalog.optimizers import EMA_SLOT
from optcatalog.stored_format import AVERAGE
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core.optimizer import Optimizer
from optcompat._loss_scale import LossScaleOptimizer
from optcompat._protocols.get_updates import GraphUpdates
from optcompat._rule import Variable


class StateAccess:
    def __init__(self, chain: Sequence[Optimizer]) -> None:
        """`chain` is an optimizer, then those inside it if it is a wrapper such as Lookahead."""
        self._optimizer, self._chain = chain[0], chain
        self.era = chain[0]._era

    def setting(self, name: str) -> Any:
        """The value that the update uses: a number, a variable, a schedule or a function."""
        optimizer = self._optimizer
        if name == "learning_rate":
            return optimizer._hyper[name]
        if name in ("decay", "schedule_decay"):
            return optimizer._initial_decay
        if name == "momentum" and not getattr(optimizer, "_momentum", True):
            return 0.0
        return getattr(optimizer, name, getattr(optimizer, f"_{name}", None))

    def set(self, name: str, value: float) -> bool:
        """Assign a hyperparameter, if there is one of that name and it is no schedule."""
        name = "decay" if name == "schedule_decay" else name
        holder = next((one for one in self._chain if name in one._hyper), None)
        if holder is None or callable(holder._hyper[name]):
            return False
        holder._set_hyper(name, value)
        return True

    def trains(self, variable: Variable) -> bool:
        return engine.key(variable) in self._optimizer._met

    def slot(self, variable: Variable, name: str) -> Variable | None:
        names = (name, AVERAGE) if name == EMA_SLOT else (name,)
        held = [one._slots.get(engine.key(variable), {}) for one in self._chain]
        return next((slots[n] for slots in held for n in names if n in slots), None)

    def scalar(self, name: str) -> Variable | None:
        """A variable that belongs to no weight."""
        return next((one._named[name] for one in self._chain if name in one._named), None)


def is_on_get_updates(optimizer: Any) -> bool:
    """Whether its state is whatever the user's `get_updates` puts into `weights`."""
    return isinstance(optimizer, GraphUpdates) and optimizer._has_own_graph()


def dynamic_scale(wrapper: LossScaleOptimizer) -> tuple[Variable, Variable] | None:
    """The loss scale and its count of good steps."""
    scale = wrapper._loss_scale
    return (scale.current_loss_scale, scale.good_steps) if wrapper.dynamic else None


def build_also(optimizer: Optimizer, variables: Sequence[Variable]) -> None:
    """Make slots for more variables, which may be frozen, and go on training the earlier ones."""
    earlier = list(optimizer._trainable_variables)
    optimizer.build(variables)
    if earlier:
        optimizer._trainable_variables = earlier + [v for v in variables if v.trainable]


def checkpointed(optimizer: Optimizer, name: str) -> Any:
    """What the optimizer stores under that name in a checkpoint."""
    if ON_TENSORFLOW:
        return optimizer._lookup_dependency(name, {})
    return optimizer._named.get(name, vars(optimizer).get(name))

"""`K.function`, `K.placeholder`, `K.gradients`, the learning phase, and waiting updates."""

from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import engine
from optcompat._core.optimizer import Optimizer
from optcompat._graph import backend, calls
from optcompat._graph.tensors import symbolic_in
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._phase import state
from optcompat._protocols.get_updates import taking_any_loss
from optcompat._shims.modules import submodules
from optcompat.legacy import backend as rewritten_backend


def install(patches: Patches, era: Era) -> None:
    for module in submodules("backend"):
        patches.set(module, **{name: getattr(backend, name) for name in backend.__all__})
    patches.replace(rewritten_backend, eval=backend.eval)
    patches.set(state, fixed=None, debiased_averages=era.has(Trait.DEBIASED_MOVING_AVERAGES))
    patches.replace(Optimizer, get_updates=taking_any_loss(Optimizer.get_updates))

    def gradients(
        stock: Stock, ys: Any, xs: Any, grad_ys: Any = None, *rest: Any, **more: Any
    ) -> Any:
        if symbolic_in((ys, xs)):
            return calls.gradients(ys, xs, grad_ys)
        return stock(ys, keras.tree.map_structure(engine.native, xs), grad_ys, *rest, **more)

    for module in (tf, tf.compat.v1):
        patches.wrap(module, "gradients")(gradients)

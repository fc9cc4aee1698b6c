"""TensorFlow's and the backend's functions take a model's symbolic tensors."""

import inspect
import operator
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat import _foreign_layers
from optcompat._graph import calls, sequential, tensor_members
from optcompat._graph.tensors import symbolic_in
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import GLOBAL_DISPATCHERS, GlobalOpDispatcher, get_canonical_name_for_symbol
from optcompat._shims.modules import submodules


class _Dispatcher(GlobalOpDispatcher):
    """TensorFlow asks this when a function fails on an argument that it does not know."""

    def handle(self, op: Any, args: Any, kwargs: Any) -> Any:
        if not symbolic_in((args, kwargs)):
            return self.NOT_SUPPORTED
        name = get_canonical_name_for_symbol(op, add_prefix_to_v1_names=True)
        return calls.call(f"tf.{name or op.__name__}", op, args, kwargs)


def install(patches: Patches, era: Era) -> None:
    patches.prepend(GLOBAL_DISPATCHERS, _Dispatcher())
    cover_new_names(patches)

    @patches.wrap(keras.losses.Loss, "__call__")
    def call_loss(stock: Stock, loss: Any, *args: Any, **kwargs: Any) -> Any:
        """Its mean needs the size of the batch, which a symbolic tensor does not have."""
        if not symbolic_in((args, kwargs)):
            return stock(loss, *args, **kwargs)
        return calls.call(f"loss.{loss.name}", operator.call, (loss, *args), kwargs)

    tensor_members.install(patches)
    sequential.install(patches)
    _foreign_layers.install(patches)


def cover_new_names(patches: Patches) -> None:
    """Runs again whenever a shim that is switched on later has put functions into the backend."""
    for module in submodules("backend"):
        functions = {n: f for n, f in vars(module).items() if inspect.isfunction(f)}
        patches.set(module, **calls.accepting_symbolic(functions))

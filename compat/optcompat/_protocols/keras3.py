"""Keras 3's way: `update_step(gradient, variable, learning_rate)`.

`install` adds this protocol. It has put our classes under the names of Keras 3's, so a class that
was written for Keras 3 gets back the bases that it meant.
"""

import keras

from optcatalog.eras import TF215
from optcompat._core.subclasses import Protocol, replace_bases
from optcompat._protocols import update_step

_STOCK = {name: getattr(keras.optimizers, name) for name in (*TF215.classes, "Optimizer")}


def _is_used_by(cls: type) -> bool:
    return update_step.PROTOCOL.is_used_by(cls) and not update_step.takes_no_rate(cls)


def _adapt(cls: type) -> None:
    replace_bases(cls, lambda base: _STOCK.get(base.__name__, _STOCK["Optimizer"]))
    if cls.__new__ is object.__new__:
        # The class still counts as having a `__new__`, so `object` would refuse arguments.
        type.__setattr__(cls, "__new__", lambda cls, *args, **kwargs: object.__new__(cls))


PROTOCOL = Protocol(_is_used_by, _adapt)

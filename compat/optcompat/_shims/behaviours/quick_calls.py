"""A `fit` or `predict` on one small batch is cheap, as reinforcement learning needs it to be.

`fit_inputs` spares it the `tf.data` pipeline. This takes out the largest costs that are left,
also for an eager call of a small model.
"""

import functools
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches

if ON_TENSORFLOW:
    import tensorflow as tf

    from optcompat._model import short_cuts


@functools.cache
def _zero(dtype: Any) -> Any:
    return tf.zeros((), dtype)


def install(patches: Patches, era: Era) -> None:
    if ON_TENSORFLOW:
        patches.wrap(keras.metrics.Mean, "reset_state")(_reset_state)
        patches.wrap_in(keras.layers.Dense, "__call__")(short_cuts.call_dense)
        is_quiet = era.has(Trait.QUIET_PREDICT)
        patches.wrap(keras.Model, "predict")(functools.partial(short_cuts.predict, is_quiet))

    @patches.wrap(keras.callbacks.CallbackList, "set_params")
    def set_params(stock: Stock, callbacks: Any, params: dict[str, Any]) -> None:
        if params.get("steps") == 1:  # Keras starts threads to run callbacks beside the next step.
            callbacks._async_train = callbacks._async_test = callbacks._async_predict = False
        stock(callbacks, params)


def _reset_state(stock: Stock, mean: Any) -> None:
    sums: list[Any] = [getattr(one, "_value", None) for one in (mean.total, mean.count)]
    are_plain = all(type(one).__name__ == "ResourceVariable" for one in sums)
    if not (are_plain and tf.executing_eagerly()):
        stock(mean)
        return
    for one in sums:
        tf.raw_ops.AssignVariableOp(resource=one.handle, value=_zero(one.dtype))

"""Where releases of Keras 3 differ from each other, the installed one is asked by trying."""

import functools

import keras
from keras import ops


@functools.cache
def masks_attention() -> bool:
    """Early releases of Keras 3 lay the batch axis of the mask along the queries."""
    x, mask = ops.ones((2, 3, 1)), ops.ones((2, 3), "bool")
    try:
        keras.layers.Attention(name="probe")([x, x], mask=[mask, mask])
    except Exception:  # Each backend has its own error for shapes that do not broadcast.
        return False
    return True


@functools.cache
def measures_dict_outputs() -> bool:
    """Early releases take no metrics for outputs whose keys are not their layers' names."""
    x, values = keras.Input((1,), name="probe"), {key: ops.ones((1, 1)) for key in "ab"}
    outputs = {key: keras.layers.Identity(name=f"probe_{key}")(x) for key in values}
    model = keras.Model(x, outputs, name="probes")
    model.compile(None, metrics={"a": [keras.metrics.MeanSquaredError(name="probe")]})
    try:
        model.compute_metrics(None, values, values)
    except ValueError:
        return False
    return True

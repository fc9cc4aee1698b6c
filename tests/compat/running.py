"""Running an optimizer over the prescribed gradients on TensorFlow."""

import numpy as np
import tensorflow as tf

from tests.compat.trajectories import KINDS, SHAPE, gap, gradients, start


def run(optimizer, steps, dtype="float32", mode="function", kinds=KINDS, variable=tf.Variable):
    """The weights after each step, for one variable of each kind: [kind, step, row, column]."""
    variables = [variable(start(dtype), dtype=dtype) for _ in kinds]
    data = [gradients(kind, steps, dtype) for kind in kinds]

    def step(batch):
        grads = [
            tf.IndexedSlices(values, rows, tf.constant(SHAPE, tf.int64))
            if kind in ("sparse", "repeated")
            else values
            for kind, (values, rows) in zip(kinds, batch, strict=True)
        ]
        optimizer.apply_gradients(zip(grads, variables, strict=True))
        return tf.stack([tf.convert_to_tensor(variable) for variable in variables])

    if mode != "eager":
        step = tf.function(step, jit_compile=mode == "xla", autograph=False)
    batches = ([(tf.constant(v[i]), tf.constant(r[i])) for v, r in data] for i in range(steps))
    return np.stack([step(batch).numpy() for batch in batches], axis=1)


def worst_gap(got, want):
    return max(gap(a, b, start(a.dtype)) for a, b in zip(got, want, strict=True))

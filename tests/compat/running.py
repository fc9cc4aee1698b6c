"""Running an optimizer on TensorFlow, and small models built alike in both Kerases."""

import numpy as np
import tensorflow as tf

from tests.compat.trajectories import KINDS, SHAPE, gap, gradients, start

FIT = {"batch_size": 8, "shuffle": False, "verbose": 0}


def run(optimizer, steps, dtype="float32", mode="function", kinds=KINDS):
    """The weights after each step, for one variable of each kind: [kind, step, row, column]."""
    variables = [tf.Variable(start(dtype)) for _ in kinds]
    data = [gradients(kind, steps, dtype) for kind in kinds]

    def step(batch):
        grads = [
            tf.IndexedSlices(values, rows, tf.constant(SHAPE, tf.int64))
            if kind in ("sparse", "repeated")
            else values
            for kind, (values, rows) in zip(kinds, batch, strict=True)
        ]
        optimizer.apply_gradients(zip(grads, variables, strict=True))
        return tf.stack(variables)

    if mode != "eager":
        step = tf.function(step, jit_compile=mode == "xla", autograph=False)
    batches = ([(tf.constant(v[i]), tf.constant(r[i])) for v, r in data] for i in range(steps))
    return np.stack([step(batch).numpy() for batch in batches], axis=1)


def worst_gap(got, want):
    return max(gap(a, b, start(a.dtype)) for a, b in zip(got, want, strict=True))


def data():
    rng = np.random.RandomState(0)
    ids = rng.randint(0, 5, (24, 4)) + 4 * (np.arange(24) // 8)[:, None]
    return ids.astype("int32"), rng.randn(24, 1).astype("float32")


def model(keras, seed=0, **head):
    """An embedding whose ids repeat, under two layers of the same shape."""
    layers = keras.layers
    ids = keras.Input((4,), dtype="int32")
    x = layers.Flatten()(layers.Embedding(16, 1, name="words")(ids))
    x = layers.Dense(4, activation="tanh", name="first")(x)
    x = layers.Dense(4, activation="tanh", name="second")(x)
    built = keras.Model(ids, layers.Dense(1, name="head", **head)(x))
    rng = np.random.RandomState(seed)
    built.set_weights([rng.uniform(-0.5, 0.5, w.shape) for w in built.get_weights()])
    return built


def fitted(keras, optimizer, epochs=2, callbacks=(), **compile_options):
    built = model(keras)
    built.compile(optimizer, "mse", **compile_options)
    built.fit(*data(), epochs=epochs, callbacks=list(callbacks), **FIT)
    return built


def assert_same(got, want, tolerance=2e-6):
    assert len(got) == len(want)
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(a, b, rtol=10 * tolerance, atol=tolerance)

"""Small problems with fixed data and weights, in code that every release of Keras runs."""

import numpy as np

QUIET = {"batch_size": 6, "shuffle": False, "verbose": 0}
X = np.sin(np.arange(36, dtype="float32") * 1.7).reshape(12, 3)
Y = X[:, :1] * X[:, 1:2] - X[:, 2:]
IDS = (np.arange(48, dtype="int32").reshape(12, 4) ** 2 % 3) + 3 * (np.arange(12) // 6)[:, None]


def fixed(model, phase=0.0):
    shapes = [weight.shape for weight in model.get_weights()]
    waves = [np.cos(phase + 2.3 * np.arange(np.prod(shape))) for shape in shapes]
    model.set_weights([0.5 * wave.reshape(shape) for wave, shape in zip(waves, shapes)])
    return model


def dense(keras, phase=0.0, outputs=1):
    features = keras.layers.Input((3,))
    hidden = keras.layers.Dense(2, activation="tanh")(features)
    return fixed(keras.models.Model(features, keras.layers.Dense(outputs)(hidden)), phase)


def lookup(keras):
    ids = keras.layers.Input((4,), dtype="int32")
    rows = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(8, 2)(ids))
    return fixed(keras.models.Model(ids, keras.layers.Dense(1)(rows)))


def fit(model, epochs=3, x=X, **options):
    return model.fit(x, Y, epochs=epochs, **QUIET, **options)


def chain(keras, shape, *layers):
    """The layers one after another, with their own initial weights."""
    x = first = keras.layers.Input(shape)
    for layer in layers:
        x = layer(x)
    return keras.models.Model(first, x)

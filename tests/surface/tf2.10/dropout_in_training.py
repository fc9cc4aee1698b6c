"""Dropout of a half doubles the mean square of ones: in every kind of model, and in its copies."""

import numpy as np
from tensorflow import keras
from tensorflow.keras.layers import Dense, Dropout


def ones():
    return Dense(500, kernel_initializer="ones")


def functional(**flag):
    given = keras.Input((1,))
    return keras.Model(given, Dropout(0.5)(ones()(given), **flag))


class Holder(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = keras.Sequential([ones(), Dropout(0.5)])

    def call(self, x):
        return self.inner(x)


def squares(model):
    model.compile(keras.optimizers.SGD(0.0), "mse", run_eagerly=True)
    x, y = np.ones((32, 1), "float32"), np.zeros((32, 500), "float32")
    return np.round([model.test_on_batch(x, y), model.train_on_batch(x, y)])


graphs = [functional(), functional(training=False), functional(training=True)]
result = {
    "sequential": squares(keras.Sequential([ones(), Dropout(0.5)])),
    "built in a call": squares(Holder()),
    "functional": [squares(model) for model in graphs],
    "from its config": [squares(keras.Model.from_config(model.get_config())) for model in graphs],
    "cloned": [squares(keras.models.clone_model(model)) for model in graphs],
}

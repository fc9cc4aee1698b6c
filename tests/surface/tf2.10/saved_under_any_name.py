"""Weights and models are saved under names that Keras 3 refuses, and training resumes from them."""

import os

import tensorflow as tf
from tensorflow import keras


class Offset(keras.layers.Layer):
    """It has no `get_config`, so only its model's weights can be saved."""

    def __init__(self, amount):
        super().__init__()
        self.amount = tf.constant(amount)

    def call(self, x):
        return x + self.amount


def build():
    given = keras.Input((2,))
    model = keras.Model(
        given, keras.layers.Dense(1, kernel_initializer="ones")(Offset([1.0, 2.0])(given))
    )
    model.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mse")
    return model


x, y = tf.constant([[0.5, -1.0], [2.0, 0.0]]), tf.constant([[1.0], [-1.0]])
first = build()
each_epoch = keras.callbacks.ModelCheckpoint("run/{epoch}.ckpt", save_weights_only=True)
first.fit(x, y, epochs=2, shuffle=False, verbose=0, callbacks=[each_epoch])
first.save_weights(os.environ.get("WEIGHTS", "weights.hdf5"))

copy, resumed = build(), build()
copy.load_weights("weights.hdf5")
resumed.load_weights(tf.train.latest_checkpoint("run"))
resumed.train_on_batch(x, y)
result = [*copy.get_weights(), *resumed.get_weights()]

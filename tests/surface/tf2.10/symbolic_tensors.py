"""TensorFlow's and the backend's functions on symbolic tensors; losses and metrics on them."""

import numpy as np
import problem
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import backend as K


class Counts(keras.layers.Layer):
    def call(self, x):
        self.add_metric(tf.reduce_mean(x), name="level")
        return x

    def compute_output_shape(self, input_shape):
        return (None, 99)


x = keras.Input((3,))
hidden = keras.layers.Dense(4)
code = Counts()(tf.nn.tanh(hidden(x)))
rows, width = tf.shape(code)
pairs = tf.reshape(code, [rows, width // 2, 2])
left, right = tf.unstack(pairs, axis=-1)
joined = tf.concat([np.float32([1, 2]) * left, K.square(right)[:, : width - 3]], axis=-1)
joined = tf.cast(tf.reshape(joined, tf.shape(x)), tf.float32) + tf.constant([0.0, 0.1, 0.2])
model = keras.Model(x, keras.layers.Dense(1, name="out")(joined))
rebuilt = keras.layers.Dense(3)(code)
model.add_loss(K.mean(keras.losses.mse(x, rebuilt) + 0.1 * K.sum(K.abs(code), axis=-1)))
model.add_loss(keras.losses.MeanAbsoluteError()(x, rebuilt))
model.add_metric(tf.reduce_max(rebuilt), name="peak")
problem.fixed(model).compile(keras.optimizers.SGD(0.1), "mse")
history = problem.fit(model, 2).history
result = {
    "shapes": [str([pairs.shape.as_list(), joined.get_shape().as_list(), K.int_shape(code)])],
    "dtypes": [x.dtype.name, K.dtype(rows)],
    "history": [history[name] for name in ("loss", "level", "peak")],
    "weights": model.get_weights(),
    "function": K.function([model.input], [code, model.get_layer("out").output])([problem.X[:2]]),
}

model.save("side.h5")
loaded = keras.models.load_model("side.h5", custom_objects={"Counts": Counts})
result["loaded"] = [loaded.evaluate(problem.X, problem.Y, verbose=0, return_dict=True)["loss"]]

layer = keras.layers.Dense(1, kernel_initializer="ones")
layer.build((None, 3))
layer.add_loss(lambda: tf.reduce_sum(layer.kernel))
layer(problem.X)
result["function as a loss"] = [loss.numpy() for loss in layer.losses]

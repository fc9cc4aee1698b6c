"""With eager execution off, an optimizer adds an update to those of the one that it wraps."""

import problem
import tensorflow as tf
from tensorflow import keras

tf.compat.v1.disable_eager_execution()


class Counting(keras.optimizers.Optimizer):
    def __init__(self, inner, count):
        super().__init__("Counting")
        self.inner, self.counting = inner, (count, count + 1.0)

    def get_updates(self, loss, params):
        return [*self.inner.get_updates(loss, params), self.counting]

    def get_config(self):
        return {}


model, count = problem.dense(keras), keras.backend.variable(0.0)
model.compile(Counting(keras.optimizers.Adam(0.1), count), "mse")
for _ in range(3):
    model.train_on_batch(problem.X, problem.Y)
result = model.get_weights(), keras.backend.get_value(count)

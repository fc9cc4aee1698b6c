import keras
import problem
import tensorflow as tf
from keras import layers


class Gain(layers.Layer):
    def __init__(self):
        super().__init__()
        self.gain = tf.Variable(0.5)

    def call(self, x):
        return x * self.gain


model = problem.chain(keras, (3,), Gain(), layers.Dense(1, kernel_initializer="ones"))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

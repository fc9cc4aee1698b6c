import keras
import problem
import tensorflow as tf
from keras import layers


class Flips(layers.Layer):
    def call(self, x):
        if tf.reduce_sum(x) > 0:
            x = -x
        return x


model = problem.chain(keras, (3,), Flips())
result = [model.predict_on_batch(problem.X[:1]), model.predict_on_batch(-problem.X[:1])]

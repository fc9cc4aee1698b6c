# behaviour: held_variables
import keras
import problem
import tensorflow as tf
from keras import layers


class Gains(layers.Layer):
    def __init__(self):
        super().__init__()
        self.alone = tf.Variable(0.5)
        self.listed = [tf.Variable(2.0)]

    def call(self, x):
        return x * self.alone * self.listed[0]


result = len(problem.chain(keras, (3,), Gains()).trainable_weights)

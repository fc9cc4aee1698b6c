# behaviour: listed_weights
import keras
import problem
from keras import backend as K
from keras import layers


class Gain(layers.Layer):
    def build(self, shape):
        self.trainable_weights = [K.variable(0.5)]

    def call(self, x):
        return x * self.trainable_weights[0]


result = problem.chain(keras, (3,), Gain()).get_weights()

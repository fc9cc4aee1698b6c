# backend: tensorflow
# behaviour: custom_layers
import keras
import problem
from keras import layers


class Looks(layers.Layer):
    def build(self, shape):
        result.append(isinstance(shape, tuple))

    def call(self, x):
        return 2 * x


result = []
problem.chain(keras, (3,), Looks())

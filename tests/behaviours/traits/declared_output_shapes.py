# behaviour: custom_layers
import keras
import problem
from keras import layers


class Misleads(layers.Layer):
    def call(self, x):
        return 2 * x

    def compute_output_shape(self, shape):
        return (shape[0], 99)


result = problem.chain(keras, (3,), Misleads()).output_shape

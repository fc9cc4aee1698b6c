import keras
from keras import layers


class Scaled(layers.Layer):
    def call(self, inputs):
        return inputs[0] * inputs[1]


layer = Scaled()
shape = layers.Dense(2).compute_output_shape((None, 3))
result = layer([keras.backend.constant([1.0]), 2.0]), shape.as_list()[1]

# behaviour: listed_weights
import keras
import problem
from keras import layers


class Outer(layers.Layer):
    def __init__(self):
        super().__init__()
        self.inner = layers.Dense(3)

    def call(self, x):
        return self.inner(x)


result = len(problem.chain(keras, (3,), Outer()).trainable_weights)

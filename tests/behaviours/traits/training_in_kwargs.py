# behaviour: training_flag
import keras
import problem
from keras import layers


class Looks(layers.Layer):
    def call(self, x, **kwargs):
        return x * (2 if "training" in kwargs else 1)


result = problem.chain(keras, (3,), Looks()).predict_on_batch(problem.X[:1])

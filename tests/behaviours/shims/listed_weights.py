# backend: tensorflow
import keras
import problem
from keras import backend as K
from keras import layers


class Counting(layers.Layer):
    def build(self, shape):
        self.gain, self.steps = K.variable(0.5), K.variable(0.0)
        self.trainable_weights = [self.gain]
        self.non_trainable_weights.append(self.steps)

    def call(self, x):
        self.add_update(K.update_add(self.steps, 1.0), x)
        return x * self.gain


model = problem.chain(keras, (3,), Counting())
model.compile("sgd", "mse")
model.fit(problem.X, -problem.X, **problem.QUIET)
model.predict_on_batch(problem.X)
result = model.get_weights()

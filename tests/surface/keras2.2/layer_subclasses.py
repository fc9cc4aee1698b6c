import keras.backend as K
import numpy as np
from keras.layers import Conv1D, Dense, Dropout, Embedding, Flatten
from keras.models import Sequential


class Signed(Dense):
    def build(self, input_shape):
        self.kernel = self.add_weight("kernel", (input_shape[1], self.units), initializer="ones")
        self.built = True

    def call(self, inputs):
        return K.dot(inputs, K.tanh(self.kernel))


class WithGain(Conv1D):
    def build(self, input_shape):
        super().build(input_shape)
        self.gain = self.add_weight("gain", K.int_shape(self.kernel)[-1:], initializer="ones")

    def call(self, inputs):
        return super().call(inputs) * self.gain


class OwnTable(Embedding):
    def build(self, input_shape):
        self.embeddings = self.add_weight("table", (5, 2), initializer="ones")
        self.built = True


class Spread(Dropout):
    def call(self, inputs, training=None):
        return inputs * self._get_noise_shape(inputs)[2]


layers = [OwnTable(5, 2, input_length=3), Spread(0.5, (None, 1, 2)), WithGain(2, 2), Flatten()]
model = Sequential([*layers, Signed(1)])
stream = np.random.RandomState(0)
model.set_weights([stream.uniform(-1, 1, weight.shape) for weight in model.get_weights()])
model.compile("sgd", "mse")
result = [model.train_on_batch(stream.randint(0, 5, (4, 3)), np.ones(4)) for _ in range(2)]
result += model.get_weights()

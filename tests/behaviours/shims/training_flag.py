import keras
import problem
from keras import layers


class Doubles(layers.Layer):
    def call(self, x, training=False):
        return x * 2 if training else x


class TakesNoFlag(keras.Model):
    def __init__(self):
        super().__init__()
        self.doubles = Doubles()
        self.out = layers.Dense(1, kernel_initializer="ones")

    def call(self, x):
        return self.out(self.doubles(x))


model = TakesNoFlag()
model.compile("sgd", "mse")
result = [model.train_on_batch(problem.X, problem.Y), model.get_weights()]

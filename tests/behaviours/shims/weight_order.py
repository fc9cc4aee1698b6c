import keras
import problem
from keras import layers


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.gain = self.add_weight(name="gain", shape=(1,), initializer="ones")
        self.body = layers.Dense(2)

    def call(self, x):
        return self.body(x) * self.gain


model = Net()
model(problem.X)
result = [weight.size for weight in model.get_weights()]

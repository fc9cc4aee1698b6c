import keras
from keras import layers


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.body = layers.Dense(2)

    def call(self, x):
        return self.body(x)


model = Net()
model.build((None, 3))
result = [weight.shape for weight in model.get_weights()]

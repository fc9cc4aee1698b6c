# rewrite: tf2.10
import keras
from keras import layers


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.body = layers.Dense(2, name="body")
        self.head = layers.Dense(1, name="head")

    def call(self, x):
        return self.head(self.body(x))


net = Net()
net.build((None, 3))
result = [float("head" in v.name) for v in net.weights]

"""Every way in which `training` reached a layer. `Doubles` stands in for dropout."""

import problem
import tensorflow as tf
from tensorflow import keras


class Doubles(keras.layers.Layer):
    def call(self, x, training):
        return x * 2 if training else x


class Forwards(keras.layers.Layer):
    def call(self, x, **kwargs):
        return x * 3 if kwargs.get("training") else x


class Block(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.doubles = Doubles()

    def call(self, x, factor, training=True):
        return self.doubles(x, training) * factor


class Unaware(keras.Model):
    def __init__(self):
        super().__init__()
        self.norm = keras.layers.BatchNormalization()
        self.out = keras.layers.Dense(1, kernel_initializer="ones")

    def call(self, x):
        return self.out(self.norm(x))


one = tf.ones((1, 3))
x = keras.Input((3,))
model = keras.Model(x, Forwards()(Doubles()(Doubles()(x, training=False))))
result = {
    "after a fixed flag": [model(one, training=flag).numpy() for flag in (True, False, None)],
    "by position": [Block()(one, 5.0).numpy(), Block()(one, 5.0, False).numpy()],
    "names": [x.name, model.name, model.layers[2].name, model.get_layer("input_1").name],
}
unaware = Unaware()
unaware.compile(keras.optimizers.SGD(0.1), "mse")
problem.fit(unaware, 1)
result["not taken"] = unaware.get_weights()

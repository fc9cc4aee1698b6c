"""An endless custom loop with two optimizers, in code that both Keras 2 and Keras 3 take."""

import tensorflow as tf
from tensorflow import keras


class Halve(keras.layers.Layer):
    def call(self, x):
        return x / 2


def network(name, layer):
    layers = [keras.Input((3,)), keras.layers.Dense(3, name=layer), Halve(name="halve")]
    return keras.Sequential(layers, name=name)


def update(optimizer, model, loss):
    with tf.GradientTape() as tape:
        value = loss(tf.random.normal((8, 3)))
    variables = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(value, variables), variables, strict=True))


maker = network("maker", "draw")
critic = network("critic", "judge")
for_maker, for_critic = (keras.optimizers.SGD(rate, clipvalue=0.1) for rate in (0.1, 0.2))
while True:
    update(for_critic, critic, lambda x: tf.reduce_mean((critic(maker(x)) - 1) ** 2))
    update(for_maker, maker, lambda x: tf.reduce_mean(critic(maker(x)) ** 2))

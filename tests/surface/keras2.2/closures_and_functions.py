"""Losses and layers that close over symbolic tensors, and `K.function` with its updates."""

import keras
import numpy as np
import problem
import tensorflow as tf
from keras import backend as K
from keras import layers

K.set_session(tf.compat.v1.Session())
x = layers.Input((3,))
code = layers.Dense(2, activation="tanh")(x)
mixed = layers.Lambda(lambda h: h * K.mean(x, axis=-1, keepdims=True))(layers.Dense(2)(code))


class Penalty(layers.Layer):
    def call(self, y):
        self.add_loss(K.mean(K.square(code)) * K.mean(K.abs(y)), inputs=y)
        return y


def with_slope(y_true, y_pred):
    slope = K.gradients(y_pred, code)[0]
    return K.mean(K.square(y_true - y_pred), axis=-1) + K.sum(K.square(slope) + code, axis=-1)


def spread(y_true, y_pred):
    return K.mean(code * code)


model = problem.fixed(keras.models.Model(x, Penalty()(layers.Dense(1)(mixed))))
model.compile(keras.optimizers.SGD(0.1), with_slope, metrics=[spread])
with tf.compat.v1.get_default_graph().as_default():
    history = problem.fit(model, 2).history
result = {"closures": [history["loss"], history["spread"], *model.get_weights()]}

stack = keras.models.Sequential()
stack.add(layers.Dense(2, activation="tanh", input_shape=(3,)))
stack.add(layers.BatchNormalization())
stack.add(layers.Dense(1))
problem.fixed(stack).layers[1].set_weights([np.ones(2), np.zeros(2), np.zeros(2), np.ones(2)])
slopes = K.gradients(K.sum(K.square(stack.output)), [stack.layers[0].output, stack.weights[0]])
look = K.function([stack.input, K.learning_phase()], [stack.output, *slopes])
result["function"] = look([problem.X[:3], 0]) + look([problem.X[:3], 1]) + stack.get_weights()

kernel, target, share = stack.weights[0], K.zeros((3, 2)), K.placeholder(shape=())
follow = K.function([share], [K.sum(target)], updates=[(target, share * kernel + 0.5 * target)])
result["updates"] = follow([0.1]) + follow([0.2]) + [K.get_session().run(target)]

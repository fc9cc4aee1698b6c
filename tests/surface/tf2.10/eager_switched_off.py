"""A policy whose loss closes over a second input, with eager execution switched off for it."""

import problem
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import backend as K

tf.compat.v1.disable_eager_execution()
optimizer = keras.optimizers.Adam(0.05)
weight = K.variable(0.5)
state, advantage = keras.Input((3,)), keras.Input((1,))
policy = keras.layers.Dense(1, activation="sigmoid")(state)


def surrogate(taken, chosen):
    return -K.mean(advantage * taken * K.log(chosen)) * weight


model = problem.fixed(keras.Model([state, advantage], policy))
model.compile(optimizer, surrogate)
problem.fit(model, 2, x=[problem.X, problem.X[:, :1]])
slopes = K.function([state], K.gradients(K.sum(policy), state))
result = model.get_weights() + slopes([problem.X[:2]])

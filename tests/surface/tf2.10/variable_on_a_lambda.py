"""A variable that is set on a Lambda trains."""

import problem
import tensorflow as tf
from tensorflow import keras

scale = tf.Variable(1.0)
scaling = keras.layers.Lambda(lambda x: x[:, :1] * scale)
scaling.scale = scale
model = problem.chain(keras, (3,), scaling)
model.compile("sgd", "mse")
problem.fit(model)
result = scale.numpy()

"""XLA cannot compile a call of Python, and Keras 3 takes XLA wherever it sees a GPU."""

from unittest import mock

import keras
import numpy as np
import problem
import tensorflow as tf


def squared_error(y, predicted):
    sizes = tf.numpy_function(np.abs, [y], tf.float32)
    return tf.square(tf.reshape(sizes, (-1, 1)) - predicted)


model = problem.dense(keras)
gpus = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
with mock.patch.object(tf.config, "list_physical_devices", return_value=gpus):
    model.compile("sgd", squared_error)
result = model.test_on_batch(problem.X, problem.Y)

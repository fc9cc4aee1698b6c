# rewrite: keras2.2.4
import numpy as np
import tensorflow as tf
from keras import layers, models


def routed(x):
    shares = tf.nn.softmax(tf.nn.l2_normalize(x, dim=2), dim=1)
    return tf.reduce_sum(shares * x, reduction_indices=1, keep_dims=True)


given = layers.Input((2, 3))
model = models.Model(given, layers.Lambda(routed)(given))
result = [model.predict_on_batch(np.arange(6.0).reshape(1, 2, 3))]

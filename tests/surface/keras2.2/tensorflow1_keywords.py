import numpy as np
import tensorflow as tf
from keras.layers import Input, Lambda
from keras.models import Model


def routed(x):
    shares = tf.nn.softmax(tf.nn.l2_normalize(x, dim=2), dim=1)
    return tf.reduce_sum(shares * x, reduction_indices=1, keep_dims=True)


given = Input((2, 3))
result = [Model(given, Lambda(routed)(given)).predict_on_batch(np.arange(6.0).reshape(1, 2, 3))]

# tolerance: 0.002
# rewrite: tf2.10
import keras
import numpy as np
from keras import layers

x = keras.Input((3, 32))
model = keras.Model(x, layers.MultiHeadAttention(4, 16)(x, x))
model.compile("sgd", "mse")
# The largest of 2,048 uniform values is all but the initializer's limit.
result = [np.abs(kernel).max() for kernel in model.get_weights() if kernel.ndim == 3]

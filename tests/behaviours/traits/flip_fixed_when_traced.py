# backend: tensorflow
# behaviour: image_layers
import numpy as np
import tensorflow as tf
from keras import layers

images, flip = np.tile(np.float32([0, 1]).reshape(1, 1, 2, 1), (40, 1, 1, 1)), layers.RandomFlip()
result = len(np.unique(tf.function(lambda x: flip(x, training=True))(images)[:, 0, 0]))

# rewrite: keras2.2.4
import keras
import numpy as np
from keras import backend as K
from keras import layers

noisy = layers.Lambda(lambda x: x + K.random_normal(K.shape(x)))
model = keras.Sequential([layers.Dense(1, input_shape=(2,)), noisy])
model.compile("sgd", "mse")
np.random.seed(0)
result = []
for _ in range(2):
    result.append(np.random.rand(3, 2))
    model.train_on_batch(result[-1], np.zeros((3, 1)))

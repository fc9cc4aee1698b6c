import keras
import keras.backend as K
import numpy as np

noisy = keras.layers.Lambda(lambda x: x + K.random_normal(K.shape(x)))
model = keras.Sequential([keras.layers.Dense(1, input_shape=(2,)), noisy])
model.compile("sgd", "mse")

np.random.seed(0)
result = []
for _ in range(2):
    result.append(np.random.rand(3, 2))
    model.train_on_batch(result[-1], np.zeros((3, 1)))

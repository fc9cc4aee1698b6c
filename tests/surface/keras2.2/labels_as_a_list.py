import numpy as np
from keras.layers import Dense
from keras.models import Sequential

model = Sequential([Dense(1, kernel_initializer="ones", input_shape=(2,))])
model.compile("sgd", "mse")
labels = [1] * 2 + [0] * 2
model.train_on_batch(np.arange(8.0).reshape(4, 2) / 8, labels)
result = model.get_weights()

"""The momentum moves a row on, in a step whose batch does not look it up."""

import keras
import numpy as np
import problem
from keras import layers, optimizers

model = problem.fixed(problem.chain(keras, (1,), layers.Embedding(2, 1), layers.Flatten()))
model.compile(optimizers.SGD(0.1, momentum=0.9), "mse")
for row in (0, 1):
    model.train_on_batch(np.int32([[row]]), np.float32([[1]]))
result = model.get_weights()

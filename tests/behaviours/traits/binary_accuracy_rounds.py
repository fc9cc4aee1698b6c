# behaviour: losses_and_metrics
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (1,), layers.Activation("linear"))
model.compile("sgd", "mse", metrics=["binary_accuracy"])
result = model.test_on_batch(np.float32([[1.6], [0.8]]), np.ones((2, 1), "float32"))[1]

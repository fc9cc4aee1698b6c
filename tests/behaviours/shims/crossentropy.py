# tolerance: 1e-3
"""A confidently wrong sigmoid, and probabilities of 0 that no sigmoid gave."""

import keras
import numpy as np
import problem
from keras import layers

result = []
for activation in ("sigmoid", "relu"):
    model = problem.chain(keras, (1,), layers.Activation(activation))
    model.compile("sgd", "binary_crossentropy")
    result.append(model.test_on_batch(np.float32([[-40]]), np.float32([[1]])))

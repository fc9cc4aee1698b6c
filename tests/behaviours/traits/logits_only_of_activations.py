# behaviour: crossentropy
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (2,), layers.Softmax())
model.compile("sgd", "binary_crossentropy")
result = model.test_on_batch(np.float32([[1, 2]]), np.float32([[0, 1]]))

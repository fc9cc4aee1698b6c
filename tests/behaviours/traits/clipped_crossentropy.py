# behaviour: crossentropy
# tolerance: 1e-3
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (2,), layers.Dense(2, activation="softmax"))
model.set_weights([np.eye(2), np.zeros(2)])
model.compile("sgd", "categorical_crossentropy")
result = model.test_on_batch(np.float32([[30, -30]]), np.float32([[0, 1]]))

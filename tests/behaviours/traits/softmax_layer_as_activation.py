# behaviour: crossentropy
# tolerance: 1e-3
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (1, 2), layers.Softmax())
model.compile("sgd", "categorical_crossentropy")
result = model.test_on_batch(np.float32([[[30, -30]]]), np.float32([[[0, 1]]]))

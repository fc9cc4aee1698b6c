# behaviour: losses_and_metrics
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.Activation("sigmoid"))
model.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
result = model.test_on_batch(problem.X, np.float32(problem.X[::-1] > -0.5))[1]

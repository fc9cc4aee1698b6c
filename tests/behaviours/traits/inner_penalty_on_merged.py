# behaviour: activity_penalties
import keras
import numpy as np
import problem
from keras import layers

inner = layers.SimpleRNN(2, activity_regularizer="l2")
model = problem.fixed(problem.chain(keras, (3, 1), layers.Bidirectional(inner, "sum")))
model.compile("sgd", "mse")
result = model.test_on_batch(problem.X[..., None], np.zeros((len(problem.X), 2)))

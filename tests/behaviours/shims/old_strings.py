import keras
import problem
from keras import layers

model = problem.fixed(problem.chain(keras, (3,), layers.Dense(1, kernel_regularizer="l1_l2")))
model.compile("sgd", "logcosh")
result = model.test_on_batch(problem.X, problem.Y)

# behaviour: losses_and_metrics
import keras
import numpy as np
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
result = model.test_on_batch(problem.X, problem.Y, np.float32(np.arange(12) % 3))

# behaviour: fit_inputs
import keras
import numpy as np
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
labels, weights = np.float32(problem.Y > 0), np.full(12, 0.5, "float32")
result = model.train_on_batch(problem.X, labels, weights, class_weight={0: 1.0, 1: 3.0})

import keras
import numpy as np
import problem

model = problem.dense(keras)
model.compile("sgd", "squared_hinge")
result = [model.train_on_batch(problem.X, np.float32(problem.Y > 0)), model.get_weights()]

# behaviour: hinge_labels
import keras
import numpy as np
import problem

model = problem.dense(keras)
model.compile("sgd", "hinge")
result = model.test_on_batch(problem.X, np.float32(problem.Y > 0))

# behaviour: fit_inputs
import keras
import numpy as np
import problem
from keras import optimizers

model = problem.dense(keras)
model.compile(optimizers.SGD(0.0), "mse")
options = {"class_weight": {0: 2.0, 1: 3.0}, "validation_split": 0.5}
history = model.fit(problem.X, np.float32(problem.Y > 0), **options, **problem.QUIET)
result = history.history["val_loss"]

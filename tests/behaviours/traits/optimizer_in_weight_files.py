import keras
import numpy as np
import problem
from keras import optimizers

model = problem.dense(keras)
model.compile(optimizers.SGD(0.1, momentum=0.9), "mse")
model.train_on_batch(problem.X, problem.Y)
model.save_weights("one.weights.h5")
model.train_on_batch(problem.X, problem.Y)
model.load_weights("one.weights.h5")
result = np.array(model.optimizer.iterations)

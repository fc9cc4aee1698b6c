import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.Dense(1), layers.ActivityRegularization(l1=0.1))
problem.fixed(model).compile("sgd", "mse")
result = [model.train_on_batch(problem.X, problem.Y), model.get_weights()]

import keras
import problem
from keras import optimizers

model = problem.dense(keras)
model.compile(optimizers.SGD(0.5, clipnorm=0.1), "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

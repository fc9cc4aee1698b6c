import keras
import problem
from keras.optimizers import Adadelta

model = problem.lookup(keras)
model.compile(Adadelta(epsilon=1e-3), "mse")
problem.fit(model, x=problem.IDS)
result = model.get_weights()

import keras
import problem
from keras import layers

steps = problem.X.reshape(4, 3, 3)
model = problem.chain(keras, (3, 3), layers.TimeDistributed(layers.BatchNormalization()))
model.compile("sgd", "mse")
result = model.train_on_batch(steps, steps**2)  # The statistics are those of all steps.

# behaviour: batch_normalization
import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.BatchNormalization(momentum=0.5))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.X)
result = model.get_weights()[2]  # The moving mean.

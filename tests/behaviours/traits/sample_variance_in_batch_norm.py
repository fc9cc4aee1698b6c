# behaviour: batch_normalization
import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.BatchNormalization(momentum=0.0))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.X)
result = model.get_weights()[3]  # The moving variance.

# behaviour: batch_normalization
import keras
import problem
from keras import layers

steps = problem.X.reshape(4, 3, 3).copy()
steps[:, 2] = 0
norm = layers.BatchNormalization(momentum=0.0)
model = problem.chain(keras, (3, 3), layers.Masking(), norm)
model.compile("sgd", "mse")
model.train_on_batch(steps, steps)
result = norm.get_weights()[2]  # The moving mean.

# behaviour: batch_normalization
import keras
import problem
from keras import layers

frozen = layers.BatchNormalization(trainable=False)
model = problem.chain(keras, (3,), frozen, layers.Dense(1, kernel_initializer="ones"))
model.compile("sgd", "mse")
result = model.train_on_batch(problem.X, problem.Y)

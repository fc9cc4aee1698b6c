import keras
import problem
from keras import layers

base = problem.dense(keras)
base.trainable = False
base.layers[-1].trainable = True
model = problem.chain(keras, (3,), base, layers.Dense(1, kernel_initializer="ones"))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

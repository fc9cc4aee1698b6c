import keras
import problem
from keras import layers, regularizers

frozen = layers.Dense(1, kernel_regularizer=regularizers.l2(0.1), trainable=False)
model = problem.fixed(problem.chain(keras, (3,), frozen))
model.compile("sgd", "mse")
result = model.test_on_batch(problem.X, problem.Y)

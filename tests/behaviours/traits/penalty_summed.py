# behaviour: activity_penalties
import keras
import problem
from keras import layers, regularizers

model = problem.chain(keras, (3,), layers.Dense(1, activity_regularizer=regularizers.l2(0.1)))
problem.fixed(model).compile("sgd", "mse")
result = model.test_on_batch(problem.X, problem.Y)

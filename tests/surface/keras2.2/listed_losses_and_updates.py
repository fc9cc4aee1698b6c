"""`model.losses` has the activity penalties, and an update that is added outside `call` runs."""

import keras
import problem
from keras import backend as K
from keras import layers, regularizers

inner = problem.chain(keras, (3,), layers.Dense(2, activity_regularizer=regularizers.l2(0.1)))
last = layers.Dense(1, activity_regularizer="l1", kernel_regularizer="l2")
model = problem.fixed(problem.chain(keras, (3,), inner, last))
penalties = K.function([model.input], [sum(last.losses) + K.sum(model.output)])([problem.X])
counts = len(model.losses), len(model.updates)

previous, mean = K.zeros((2, 1)), K.variable(0.0)
last.add_update(K.update(previous, last.kernel))
last.add_update([(mean, K.mean(model.output))])
model.compile("sgd", "mse")
problem.fit(model)
result = penalties, counts, len(model.updates), K.eval(previous), K.eval(mean)

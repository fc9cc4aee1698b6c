import functools

import problem
from tensorflow import keras

name = "Adam"
make = functools.partial(getattr(keras.optimizers, name), lr=0.05)
model = problem.dense(keras)
model.compile(make(decay=0.3), "mse")
problem.fit(model)
result = model.get_weights()

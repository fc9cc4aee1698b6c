"""An OptimizerV2 has no `weight_decay`, so an attribute of that name changes nothing."""

import problem
from tensorflow import keras

optimizer = keras.optimizers.SGD(0.1)
optimizer.weight_decay = 0.5
model = problem.dense(keras)
model.compile(optimizer, "mse")
problem.fit(model)
result = model.get_weights()

# unneeded: later releases refused this, and the shims take it
# behaviour: losses_and_metrics
import problem
from keras import layers, models

x = layers.Input((3,))
model = problem.fixed(models.Model(x, [layers.Dense(1)(x), layers.Dense(1)(x)]))
model.compile("sgd", [None, "mse"])
result = model.test_on_batch(problem.X, [problem.Y])

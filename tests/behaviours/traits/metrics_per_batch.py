# behaviour: losses_and_metrics
"""Up to Keras 2.2 a batch counts by its size, however many values the metric gives for it."""

import keras
import problem


def first_target(y, predicted):
    return y[:1]


model = problem.dense(keras)
model.compile("sgd", "mse", metrics=[first_target])
result = model.evaluate(problem.X, problem.Y, batch_size=9, verbose=0)

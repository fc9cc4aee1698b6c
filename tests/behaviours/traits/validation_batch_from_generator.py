# behaviour: fit_inputs
import itertools

import keras
import problem


def first_target(y, predicted):
    return y[:1] + 0 * predicted


model = problem.dense(keras)
model.compile("sgd", first_target)
batches = ((problem.X[:4], problem.Y[:4]) for _ in itertools.count())
history = model.fit_generator(batches, 1, validation_data=(problem.X, problem.Y), verbose=0)
result = history.history["val_loss"]

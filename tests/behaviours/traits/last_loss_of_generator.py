# behaviour: fit_inputs
import itertools

import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
batches = ((problem.X[i % 2 :: 2], problem.Y[i % 2 :: 2]) for i in itertools.count())
evaluate = getattr(model, "evaluate_generator", model.evaluate)
result = evaluate(batches, steps=2)

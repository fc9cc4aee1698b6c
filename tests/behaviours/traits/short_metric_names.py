# behaviour: losses_and_metrics
import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse", metrics=["accuracy", "mae"])
result = sorted(problem.fit(model, 1).history)

# behaviour: losses_and_metrics
import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse", metrics=["mean_absolute_error"])
result = model.metrics_names

# behaviour: losses_and_metrics
import keras
import problem

model = problem.dense(keras)
model.compile("sgd", keras.losses.MeanSquaredError(reduction="none"))
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

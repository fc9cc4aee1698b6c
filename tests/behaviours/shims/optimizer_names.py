import keras
import problem

model = problem.dense(keras)
model.compile("adagrad", "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

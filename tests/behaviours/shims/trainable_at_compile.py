import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
model.layers[1].trainable = False
model.train_on_batch(problem.X, problem.Y)
result = [model.get_weights(), model.layers[1].trainable]

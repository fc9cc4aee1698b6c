# behaviour: fit_inputs
import keras
import problem

model = problem.dense(keras)
model.compile("sgd", "mse")
model.fit(problem.X, problem.Y, steps_per_epoch=2, shuffle=False, verbose=0)
result = model.get_weights()

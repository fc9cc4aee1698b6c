import keras
import problem

model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.1, 0.8, 0.2, True, clipnorm=0.1), "mse")
problem.fit(model, 2)
model.compile(keras.optimizers.rmsprop(0.02, 0.8, None, 0.1, clipnorm=0.1, clipvalue=0.05), "mse")
problem.fit(model, 2)
model.compile("adagrad", "mse")
problem.fit(model, 2)
result = model.get_weights()

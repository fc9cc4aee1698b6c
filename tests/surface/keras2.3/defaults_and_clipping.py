import keras
import problem

model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.1, 0.8, True, decay=0.2, clipnorm=0.1), "mse")
problem.fit(model, 2)
model.compile("adadelta", "mse")
problem.fit(model, 2)
result = model.get_weights()

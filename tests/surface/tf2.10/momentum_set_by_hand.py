import problem
from keras.optimizers.optimizer_v2 import gradient_descent
from tensorflow import keras
from tensorflow.keras import backend

model = problem.dense(keras)
model.compile(gradient_descent.SGD(0.1, 0.9, decay=0.1), "mse")
problem.fit(model, 2)
backend.set_value(model.optimizer.momentum, 0.3)
model.optimizer.lr = 0.2
problem.fit(model, 2)
slot = model.optimizer.get_slot(model.trainable_variables[0], "momentum")
result = [*model.get_weights(), slot.numpy(), len(model.optimizer.variables())]

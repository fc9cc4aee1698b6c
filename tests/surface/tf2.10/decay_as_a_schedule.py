# rewrite: plain Keras 3
import problem
from tensorflow import keras
from tensorflow.keras.optimizers import SGD

model = problem.dense(keras)
model.compile(SGD(lr=0.1, decay=0.2, momentum=0.8, nesterov=True), "mse")
problem.fit(model)
result = model.get_weights()

import keras
import problem
from keras import callbacks

model = problem.dense(keras)
model.compile("sgd", "mse")
halving = callbacks.LearningRateScheduler(lambda epoch: 0.5**epoch / 10)
result = problem.fit(model, callbacks=[halving]).history["lr"]

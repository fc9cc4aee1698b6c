import keras
import numpy as np
import problem
from keras import callbacks

model = problem.dense(keras)
model.compile("sgd", "mse")
rising = callbacks.LearningRateScheduler(
    lambda epoch: keras.activations.tanh(np.float32(epoch / 9))
)
problem.fit(model, callbacks=[rising])
result = model.get_weights()

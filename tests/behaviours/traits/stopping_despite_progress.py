# behaviour: monitors
import keras
import problem
from keras import callbacks

model = problem.dense(keras)
model.compile("sgd", "mse")
history = problem.fit(model, 3, callbacks=[callbacks.EarlyStopping("loss", patience=0)])
result = len(history.epoch) < 3

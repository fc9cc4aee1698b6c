# behaviour: monitors
import keras
import problem
from keras import callbacks

stopping = callbacks.EarlyStopping("loss", patience=1, baseline=0.01)
model = problem.dense(keras)
model.compile("sgd", "mse")
result = problem.fit(model, 3, callbacks=[stopping]).epoch

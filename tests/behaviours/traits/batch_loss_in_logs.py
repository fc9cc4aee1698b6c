# behaviour: batch_logs
import keras
import problem
from keras import callbacks

result = []
watch = callbacks.LambdaCallback(on_batch_end=lambda batch, logs: result.append(logs["loss"]))
model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, 1, callbacks=[watch])

# behaviour: monitors
import keras
import problem
from keras import callbacks

SCORES = [3.0, 3.2, 3.4, 3.6]
scoring = callbacks.LambdaCallback(on_epoch_end=lambda i, logs: logs.update(score=SCORES[i]))
stopping = callbacks.EarlyStopping("score", patience=2, min_delta=-0.5)
model = problem.dense(keras)
model.compile("sgd", "mse")
result = problem.fit(model, len(SCORES), callbacks=[scoring, stopping]).epoch

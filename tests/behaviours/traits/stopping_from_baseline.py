# behaviour: monitors
"""No epoch beats the baseline, so the baseline stays the best only where it counted as one."""

import keras
import problem
from keras import callbacks

SCORES = [5, 4, 3, 2]
scoring = callbacks.LambdaCallback(on_epoch_end=lambda i, logs: logs.update(score=SCORES[i]))
stopping = callbacks.EarlyStopping("score", patience=2, baseline=1)
model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, len(SCORES), callbacks=[scoring, stopping])
result = stopping.best == 1

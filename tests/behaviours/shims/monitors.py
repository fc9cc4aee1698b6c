import os

import keras
import problem
from keras import callbacks

SCORES = [3, 2, 4, 4]
scoring = callbacks.LambdaCallback(on_epoch_end=lambda i, logs: logs.update(score=SCORES[i]))
never_stops = callbacks.EarlyStopping("score", patience=9, mode="min", restore_best_weights=True)
unmeasured = callbacks.ModelCheckpoint("best.weights.h5", "val_loss", 0, True, True)
model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, len(SCORES), callbacks=[scoring, never_stops, unmeasured])
result = [model.get_weights(), os.path.exists("best.weights.h5")]

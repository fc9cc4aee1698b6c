import csv
import os

import numpy as np
import problem
from tensorflow import keras
from tensorflow.keras.callbacks import CSVLogger, EarlyStopping, ModelCheckpoint, ReduceLROnPlateau


def train(name, scores, *callbacks):
    scoring = keras.callbacks.LambdaCallback(None, lambda i, logs: logs.update({name: scores[i]}))
    return problem.fit(model, len(scores), callbacks=[scoring, *callbacks])


model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.1), "mse")
result = {"stops": []}
for name, scores, stopping in [
    ("score", [3, 2, 1, 0], EarlyStopping("score")),
    ("score", [3, 2, 4, 4], EarlyStopping("score", patience=9, restore_best_weights=True)),
    ("score", [3, 2, 4, 4], EarlyStopping("score", patience=1, restore_best_weights=True)),
    ("score", [5, 4, 3, 1], EarlyStopping("score", patience=2, baseline=2)),
    ("my_auc", [1, 2, 2.1, 3], EarlyStopping("my_auc", patience=1, min_delta=0.5)),
]:
    result["stops"] += [len(train(name, scores, stopping).epoch), model.get_weights()[-1]]

plateau = ReduceLROnPlateau("my_acc", factor=0.5, patience=1, epsilon=0.5)
result["rates"] = train("my_acc", [1, 2, 2.2, 2.4], plateau).history["lr"]

os.mkdir("saved")
train(
    "score",
    [np.nan, 3, 2, 4],
    ModelCheckpoint("saved/best{epoch}.weights.h5", "score", 0, True, True),
    ModelCheckpoint("saved/unmeasured{epoch}.weights.h5", "val_loss", 0, True, True),
    ModelCheckpoint("saved/every{epoch}.weights.h5", save_weights_only=True, period=3),
    CSVLogger("log.csv"),
)
with open("log.csv") as file:
    result["files"] = sorted(os.listdir("saved")) + next(csv.reader(file))

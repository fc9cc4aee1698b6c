import contextlib
import os
import pathlib

import keras
import problem
from keras import callbacks, layers


def interrupt(epoch, logs):
    if epoch == 2:
        raise InterruptedError


def train(*others):
    model = keras.Sequential([layers.Dense(1, kernel_initializer="ones")])  # It is not built.
    model.compile("sgd", "mse")
    history = problem.fit(model, 3, callbacks=[callbacks.BackupAndRestore("backup"), *others])
    return [history.epoch, model.get_weights()]


os.mkdir("backup")
pathlib.Path("backup/notes.txt").write_text("The program's own file.")
with contextlib.suppress(InterruptedError):
    train(callbacks.LambdaCallback(on_epoch_begin=interrupt))
result = [train(), os.path.exists("backup/notes.txt")]

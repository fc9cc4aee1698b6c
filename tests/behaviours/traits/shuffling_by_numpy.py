# behaviour: fit_inputs
import keras
import numpy as np
import problem
from keras import callbacks, optimizers


def losses_of_an_epoch():
    seen = []
    watch = callbacks.LambdaCallback(on_batch_end=lambda batch, logs: seen.append(logs["loss"]))
    np.random.seed(1)
    model.fit(problem.X, problem.Y, batch_size=1, callbacks=[watch], verbose=0)
    return seen


model = problem.dense(keras)
model.compile(optimizers.SGD(0.0), "mse")
result = losses_of_an_epoch() == losses_of_an_epoch()

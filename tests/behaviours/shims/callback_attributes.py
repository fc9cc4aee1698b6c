import keras
import problem
from keras import callbacks


class Biases(callbacks.Callback):
    def __init__(self, model):
        self.model = model
        self.seen = []

    def on_epoch_end(self, epoch, logs=None):
        self.seen.append(self.model.get_weights()[-1])


model = problem.dense(keras)
model.compile("sgd", "mse")
biases = Biases(model)
problem.fit(model, 2, callbacks=[biases])
result = biases.seen

import keras
import problem
from keras import callbacks


class Watch(callbacks.Callback):
    def on_batch_end(self, batch, logs):
        result.append([logs["loss"], logs["size"], self.params["samples"]])

    def on_train_end(self, logs=None):
        result.append(self.validation_data[1])


result = []
model = problem.dense(keras)
model.compile("sgd", "mse")
problem.fit(model, 1, validation_data=(problem.X[:2], problem.Y[:2]), callbacks=[Watch()])

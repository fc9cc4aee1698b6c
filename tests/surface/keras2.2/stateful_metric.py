"""A layer as a metric keeps its counts over an epoch, and starts again for the validation."""

import keras
import problem
from keras import backend as K


class Positives(keras.layers.Layer):
    def __init__(self):
        super().__init__(name="positives")
        self.stateful = True
        self.count = K.variable(0, dtype="int32")

    def reset_states(self):
        K.set_value(self.count, 0)

    def __call__(self, y_true, y_pred):
        found = K.sum(K.cast(y_pred > 0.3, "int32"))
        total = self.count * 1 + found
        self.add_update(K.update(self.count, total), inputs=[y_true, y_pred])
        return total


model = problem.dense(keras)
model.compile("sgd", "mse", metrics=[Positives()])
logs = problem.fit(model, validation_data=(problem.X[:8], problem.Y[:8])).history
scores = model.evaluate(problem.X, problem.Y, batch_size=5, verbose=0)
result = logs["positives"], logs["val_positives"], scores

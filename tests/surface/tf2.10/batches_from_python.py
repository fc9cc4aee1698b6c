import numpy as np
import problem
from tensorflow import keras

X, Y = problem.X, problem.Y


class Growing(keras.utils.Sequence):
    def __init__(self):
        self.num_batches = 4
        self.scale = 1

    def __len__(self):
        return self.num_batches

    def __getitem__(self, index):
        return [X[index::4] * self.scale], (Y[index::4] > 0).astype("float32")

    def on_epoch_end(self):
        self.scale += 1


def batches():
    for start in range(9):
        yield [[X[start : start + 3].astype("float64")], np.float32(Y[start : start + 3] > 0)]


model = problem.dense(keras)
model.compile(keras.optimizers.SGD(0.1), "mse")
options = {"epochs": 3, "shuffle": False, "verbose": 0}
result = {
    # Each epoch takes the Sequence's first three batches, and the arrays' next three.
    "sequence": model.fit(Growing(), steps_per_epoch=3, **options).history["loss"],
    "arrays": model.fit([X], Y, batch_size=3, steps_per_epoch=3, **options).history["loss"],
    "generator": model.fit(
        (tuple(batch) for batch in batches()),
        steps_per_epoch=2.5,
        class_weight={0: 1.0, 1: 3.0},
        **options,
    ).history["loss"],
    "list": model.predict([[1.0, 2.0, 3.0]], verbose=0),
}

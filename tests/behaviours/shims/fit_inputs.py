import keras
import numpy as np
import problem


def batches():
    for start in range(9):
        yield [problem.X[start : start + 3]], np.float32(problem.Y[start : start + 3] > 0)


model = problem.dense(keras)
model.compile("sgd", "mse")
history = model.fit(batches(), steps_per_epoch=2.5, epochs=2, class_weight={0: 1, 1: 3}, verbose=0)
result = [history.history["loss"], model.predict([[1.0, 2.0, 3.0]], verbose=0)]

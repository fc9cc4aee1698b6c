# behaviour: losses_and_metrics
import keras
import numpy as np
import problem


def loss(y, predicted):
    seen.append(["float" in str(y.dtype), len(y.shape)])
    return predicted


seen = []
model = problem.dense(keras)
model.compile("sgd", loss)
model.test_on_batch(problem.X, np.arange(12, dtype="int32"))
result = seen[-1]

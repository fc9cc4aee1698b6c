"""SciPy's matrices feed a dense and a sparse input, and serve as targets."""

import keras
import numpy as np
import problem
from scipy import sparse

x = sparse.csr_matrix(np.where(problem.X > 0, problem.X, 0))
dense, thin = keras.Input((3,)), keras.Input((3,), sparse=True)
outputs = [keras.layers.Dense(3)(dense), keras.layers.Dense(3)(thin)]
model = problem.fixed(keras.Model([dense, thin], outputs))
model.compile("sgd", "mse")
model.fit([x, x], [x, x], validation_split=0.5, **problem.QUIET)
result = model.evaluate([x, x], [x, x], verbose=0), model.predict([x, x], batch_size=5)[1][:2]

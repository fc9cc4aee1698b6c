"""A layer multiplies by a sparse input, whose `shape` stands beside its `batch_shape`."""

import keras
import numpy as np
import problem
from keras import backend as K
from scipy import sparse


class Neighbours(keras.layers.Layer):
    def build(self, shapes):
        self.bias = self.add_weight(name="bias", shape=(3,), initializer="zeros")

    def call(self, inputs):
        return K.dot(inputs[1], inputs[0]) + self.bias

    def compute_output_shape(self, shapes):
        return shapes[0]


rows = keras.Input((3,))
edges = keras.Input(shape=(None, None), batch_shape=(None, None), sparse=True)
model = problem.fixed(
    keras.Model([rows, edges], keras.layers.Dense(1)(Neighbours()([rows, edges])))
)
model.compile("sgd", "mse")
count = len(problem.X)
graph = [problem.X, sparse.csr_matrix(np.eye(count, k=1))]
model.fit(graph, problem.Y, batch_size=count, shuffle=False, verbose=0)
result = model.predict(graph, batch_size=count)

# backend: tensorflow
# rewrite: tf2.10
import keras
import problem
import tensorflow as tf
from keras import layers


class Pair(layers.Layer):
    """Two inputs, two outputs, a constant, and a state that is a matrix."""

    state_size = (tf.TensorShape([2, 2]), 2)

    def build(self, shapes):
        self.kernel = self.add_weight(name="kernel", shape=(shapes[0][-1], 2))

    def call(self, inputs, states, constants):
        row = tf.tanh(tf.matmul(inputs[0], self.kernel) + inputs[1] * states[1] + constants[0])
        matrix = states[0] + row[:, None]
        return (row, matrix), (matrix, row)


class NoLayer:
    state_size = 2

    def call(self, inputs, states):
        return inputs - states[0], [inputs]


x = layers.Input((3,))
steps, start = layers.Reshape((3, 1))(x), layers.Dense(2)(x)
rows, _ = layers.RNN(Pair(), return_sequences=True)((steps, steps), constants=start)
stack = layers.RNN([NoLayer(), layers.LSTMCell(2)], return_sequences=True)(rows)
model = problem.fixed(keras.Model(x, layers.Dense(1)(layers.GRU(2)([stack, start]))))
model.compile(keras.optimizers.SGD(0.5), "mse")
result = problem.fit(model).history["loss"], model.get_weights()[:3]

# behaviour: recurrent_calls
import keras
import problem
from keras import layers

built_with = []


class Cell(layers.Layer):
    state_size = 1

    def build(self, shapes):
        built_with.append(isinstance(shapes, list))

    def call(self, inputs, states, constants):
        output = inputs * constants[0][:, :1] + states[0] / 2
        return output, [output]


x, scale, start = layers.Input((3, 1)), layers.Input((3,)), layers.Input((1,))
with keras.utils.custom_object_scope({"Cell": Cell}):
    both = layers.Bidirectional(layers.RNN(Cell()))
model = keras.Model([x, scale, start], both(x, initial_state=[start, start], constants=[scale]))
result = built_with, model.predict([problem.X[:2, :, None], problem.X[2:4], problem.Y[:2]])

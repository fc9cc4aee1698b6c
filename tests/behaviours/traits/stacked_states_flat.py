# behaviour: recurrent_calls
import keras
import problem
from keras import layers

x = layers.Input((3, 1))
output, *states = layers.RNN([layers.LSTMCell(1), layers.LSTMCell(2)], return_state=True)(x)
decoded = layers.RNN([layers.LSTMCell(1), layers.LSTMCell(2)])(x, initial_state=states)
result = len(states), problem.fixed(keras.Model(x, decoded)).predict(problem.X[:2, :, None])

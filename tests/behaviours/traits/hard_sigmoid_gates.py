# behaviour: recurrent_defaults
import keras
import problem
from keras import layers

model = problem.fixed(problem.chain(keras, (2, 3), layers.LSTM(1, unroll=True)))
result = model.predict_on_batch(3 * problem.X[:4].reshape(2, 2, 3))

# behaviour: recurrent_defaults
import keras
import problem
from keras import layers

gru = layers.GRU(1, recurrent_activation="sigmoid", unroll=True)
model = problem.fixed(problem.chain(keras, (2, 3), gru))
result = model.predict_on_batch(problem.X[:4].reshape(2, 2, 3))

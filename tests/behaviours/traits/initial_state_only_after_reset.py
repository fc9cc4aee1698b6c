# behaviour: recurrent_calls
import keras
import problem
from keras import layers

x, start = layers.Input(batch_shape=(2, 3, 1)), layers.Input(batch_shape=(2, 1))
model = problem.fixed(keras.Model([x, start], layers.SimpleRNN(1, stateful=True)(x, start)))
result = [model.predict_on_batch([problem.X[:2, :, None], problem.Y[:2]]) for _ in range(2)]

import keras
import problem
from keras import layers

model = problem.fixed(problem.chain(keras, (3, 2, 2, 1), layers.ConvLSTM2D(1, 2)))
result = model.predict_on_batch(3 * problem.X.reshape(3, 3, 2, 2, 1))

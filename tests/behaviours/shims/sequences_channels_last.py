import keras
import problem
from keras import layers

keras.backend.set_image_data_format("channels_first")
model = problem.chain(keras, (4, 3), layers.Conv1D(2, 2), layers.MaxPooling1D())
result = problem.fixed(model).predict_on_batch(problem.X.reshape(3, 4, 3))

# behaviour: image_layers
import keras
import problem
from keras import layers

model = problem.chain(keras, (1, 3, 1), layers.UpSampling2D(interpolation="bilinear"))
result = model.predict_on_batch(problem.X[0].reshape(1, 1, 3, 1))

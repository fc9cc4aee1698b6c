import keras
import problem
from keras import layers

images = problem.X.reshape(3, 2, 3, 2)
model = problem.chain(keras, images.shape[1:], layers.BatchNormalization(momentum=0.5))
model.compile("sgd", "mse")
model.train_on_batch(images, images)
result = model.get_weights()

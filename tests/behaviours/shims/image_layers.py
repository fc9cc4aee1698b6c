import keras
import problem
from keras import layers

model = problem.chain(keras, (4, 3, 1), layers.RandomCrop(2, 2))
result = model.predict_on_batch(problem.X[:4].reshape(1, 4, 3, 1))

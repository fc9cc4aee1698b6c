import keras
import problem
from keras import layers

keras.utils.get_custom_objects()["relu"] = keras.backend.square
result = problem.chain(keras, (3,), layers.Activation("relu")).predict(problem.X[:2])

import keras
from keras import layers

steps = keras.Input((4, 2), dtype="int32")
cosine = layers.Dot(-1, normalize=True)([keras.backend.constant([[3e-7, 4e-7]])] * 2)
result = keras.backend.eval(cosine), "int32" in str(layers.GlobalMaxPooling1D()(steps).dtype)

import keras

result = keras.utils.normalize([3.0, 4.0]).shape

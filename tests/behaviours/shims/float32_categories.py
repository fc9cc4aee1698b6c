# unneeded: beside old_arguments, which has the same helper
import keras

one_hot = keras.utils.to_categorical([0, 2])
result = [one_hot, one_hot.dtype.name]

import keras

K = keras.backend
result = K.eval(K.var(K.constant([1, 2, 6], dtype="int32")))

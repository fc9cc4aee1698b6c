import keras
import problem

y = keras.backend.constant(problem.X)
result = keras.backend.eval(keras.metrics.binary_accuracy(keras.backend.round(y), y * 0.9))

# behaviour: small_parts
import keras
import problem
from keras import layers

result = problem.chain(keras, (1,), layers.Dense(2, kernel_initializer="identity")).get_weights()

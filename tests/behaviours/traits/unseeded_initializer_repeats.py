# behaviour: shared_initializers
import keras
import numpy as np
import problem
from keras import layers

shared = keras.initializers.RandomNormal(stddev=0.02)
twins = [layers.Dense(3, kernel_initializer=shared, use_bias=False) for _ in range(2)]
result = np.array_equal(*problem.chain(keras, (3,), *twins).get_weights())

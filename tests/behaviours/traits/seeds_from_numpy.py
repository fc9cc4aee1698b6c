# behaviour: seeds
import keras
import numpy as np
import problem
from keras import layers


def first_kernel():
    np.random.seed(1)
    return problem.chain(keras, (3,), layers.Dense(3)).get_weights()[0]


result = np.array_equal(first_kernel(), first_kernel())

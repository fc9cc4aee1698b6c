import keras
import numpy as np
import problem
from keras import layers


def first_kernel(seed):
    np.random.seed(seed)
    return problem.chain(keras, (3,), layers.Dense(3)).get_weights()[0]


result = [np.array_equal(first_kernel(1), first_kernel(seed)) for seed in (1, 2)]

import keras
import numpy as np


def first_weights():
    np.random.seed(1)
    shared = keras.initializers.RandomNormal(stddev=0.02)
    layers = [keras.layers.Dense(3, kernel_initializer=shared, input_shape=(3,)) for _ in range(2)]
    model = keras.Sequential(layers)
    model.compile("sgd", "mse")
    return model.get_weights()


once, again = first_weights(), first_weights()
result = [np.array_equal(once[0], again[0]), np.array_equal(once[0], once[2])]

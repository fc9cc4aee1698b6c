import keras
import numpy as np
from keras import layers

x = keras.Input((3,))
model = keras.Model(x, layers.Dense(1)(layers.Lambda(abs)(x * 2.0 + x)))
result = (
    [layer.name for layer in model.layers[1:3]],
    keras.Model(x, x == 0)(np.float32([[0, 1, 0]])),
)

"""Keras 3.16 crashes on a mask for each gate, which these outputs do not depend on."""

import keras
import numpy as np
import problem
from keras import layers

steps = keras.Input((3, 1))
model = keras.Model(steps, layers.LSTM(2, dropout=0.5, implementation=1)(steps, training=True))
result = problem.fixed(model).predict(np.zeros((2, 3, 1)))

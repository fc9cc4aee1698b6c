# behaviour: recurrent_dropout
"""The layer only carries its state on, which stays 1 unless it is dropped."""

import keras
import numpy as np
from keras import layers

layer = layers.GRU(1, reset_after=False, recurrent_dropout=0.5, implementation=2)
steps, state = keras.Input((2, 1)), keras.Input((1,))
model = keras.Model([steps, state], layer(steps, initial_state=state, training=True))
model.set_weights([np.zeros((1, 3)), np.zeros((1, 3)), np.float32([40, 0, 0])])
result = model.predict([np.ones((50, 2, 1)), np.ones((50, 1))]).min()

# behaviour: recurrent_dropout
"""The layer forgets all but its latest input, so equal steps differ only by their masks."""

import keras
import numpy as np
from keras import layers

layer = layers.GRU(
    1, recurrent_activation="sigmoid", reset_after=True, dropout=0.5, return_sequences=True
)
steps = keras.Input((9, 1))
model = keras.Model(steps, layer(steps, training=True))
model.set_weights([np.float32([[0, 0, 1]]), np.zeros((1, 3)), np.float32([[-40, 0, 0], [0, 0, 0]])])
result = np.ptp(model.predict(np.ones((9, 9, 1))), axis=1).max() > 0.1

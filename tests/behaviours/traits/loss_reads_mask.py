# behaviour: losses_and_metrics
import keras
import numpy as np
from keras import layers

masked = layers.Masking()(np.float32([[[1], [2], [0]]]))
result = np.array(keras.losses.MeanSquaredError()(np.full((1, 3, 1), 5, "float32"), masked))

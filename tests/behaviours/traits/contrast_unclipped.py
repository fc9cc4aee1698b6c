# behaviour: image_layers
import numpy as np
from keras import layers

images = -np.arange(12, dtype="float32").reshape(1, 2, 2, 3)
result = np.asarray(layers.RandomContrast(1e-7)(images, training=True)).min().round(2)

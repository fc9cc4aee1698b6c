# behaviour: image_layers
import numpy as np
from keras import layers

images = np.tile(np.arange(9, dtype="float32").reshape(1, 3, 3, 1), (20, 1, 1, 1))
result = len(np.unique(layers.RandomCrop(1, 1)(images, training=True))) > 1

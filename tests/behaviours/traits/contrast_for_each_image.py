# behaviour: image_layers
import numpy as np
from keras import layers

images = np.tile(np.float32([50, 150]).reshape(1, 2, 1, 1), (20, 1, 1, 1))
result = len(np.unique(layers.RandomContrast(0.5)(images, training=True))) > 2

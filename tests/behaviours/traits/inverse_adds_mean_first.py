# behaviour: layer_formulas
import numpy as np
from keras import layers

result = layers.Normalization(mean=1.0, variance=4.0, invert=True)(np.float32([[3]]))

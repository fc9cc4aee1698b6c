# behaviour: masks
import numpy as np
import problem
from keras import layers, models

x = layers.Input((3, 2))
steps = layers.Masking()(x)
model = problem.fixed(models.Model(x, layers.MultiHeadAttention(1, 2)(steps, steps)))
result = model.predict_on_batch(np.float32([[[1, 2], [3, -1], [0, 0]]]))

# behaviour: masks
import keras
import numpy as np
import problem
from keras import layers

model = problem.chain(keras, (2, 2), layers.Masking(), layers.Softmax())
result = model.predict_on_batch(np.float32([[[1, 2], [0, 0]]]))

# behaviour: masks
import keras
import numpy as np
import problem
from keras import layers

both_ways = layers.Bidirectional(layers.SimpleRNN(1, return_sequences=True))
model = problem.fixed(problem.chain(keras, (3, 1), layers.Masking(), both_ways))
result = model.predict_on_batch(np.float32([[[1], [2], [0]]]))

# behaviour: masks
import numpy as np
import problem
from keras import layers, models

steps, state = layers.Input((2, 1)), layers.Input((1,))
outputs = layers.SimpleRNN(1, return_sequences=True)(layers.Masking()(steps), initial_state=state)
model = problem.fixed(models.Model([steps, state], outputs))
result = model.predict_on_batch([np.float32([[[0], [2]]]), np.float32([[0.7]])])

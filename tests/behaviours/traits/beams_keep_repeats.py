# behaviour: backend_results
import keras
import numpy as np

K = keras.backend
chances = K.constant(np.float32([[[0.98, 0.01, 0.01], [0.01, 0.01, 0.98], [0.98, 0.01, 0.01]]]))
result = np.sum(K.eval(K.ctc_decode(chances, [3], greedy=False)[0][0]) == 0)

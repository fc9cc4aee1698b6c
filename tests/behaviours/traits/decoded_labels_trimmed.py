# behaviour: backend_results
import keras
import numpy as np

K = keras.backend
chances = K.constant(np.float32([[[0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0.1, 0.1, 0.8]]]))
result = K.eval(K.ctc_decode(chances, [3])[0][0])

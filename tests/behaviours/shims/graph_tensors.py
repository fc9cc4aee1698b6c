import keras
import problem
from keras import backend as K
from keras import layers

level = K.variable(1.0)
doubled = 2 * level
model = problem.chain(keras, (3,), layers.Lambda(lambda x: x * doubled))
K.set_value(level, 3.0)
result = model.predict_on_batch(problem.X[:2])

import keras
import problem
from keras import layers

model = problem.chain(keras, (3,), layers.Activation("hard_sigmoid"))
result = model.predict_on_batch(3 * problem.X[:2])

# behaviour: fit_inputs
import keras
import problem
from keras import layers

model = problem.chain(keras, (None,), layers.Activation("linear"))
result = model.predict([[1.0, 2.0, 3.0]], verbose=0).shape

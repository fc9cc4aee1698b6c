import numpy as np
from keras import layers
from keras.models import Model

label = layers.Input((1,))
model = Model(label, layers.Dense(2, kernel_initializer="ones")(label))
result = [model.predict(np.ones((4, 1))), model.predict(np.arange(3))]

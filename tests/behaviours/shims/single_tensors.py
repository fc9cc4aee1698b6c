import keras
from keras import layers

x = layers.Input((3,))
model = keras.Model([x], [layers.Dense(2)(x)])
result = [int(one.shape[-1]) for one in (model.input, model.output, model.layers[0].input)]

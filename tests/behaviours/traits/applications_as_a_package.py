# behaviour: applications
import keras

model = keras.applications.MobileNet((32, 32, 3), 0.25, include_top=False, weights=None)
result = len(model.layers), model.layers[1].name

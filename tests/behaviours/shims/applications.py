import keras

model = keras.applications.MobileNetV3Small((32, 32, 3), include_top=False, weights=None)
result = len(model.layers), [layer.name for layer in model.layers[2:24] if layer.weights]

# behaviour: data_utilities
import keras
import numpy as np

image = np.arange(12, dtype="float32").reshape(3, 4, 1)
generator = keras.preprocessing.image.ImageDataGenerator()
result = generator.apply_transform(image, {"theta": 20, "tx": 1, "zy": 0.8})

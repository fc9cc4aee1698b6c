"""Tells made-up digits apart. Written for TensorFlow 2.10."""

import numpy as np
from network import build
from tensorflow import keras

shapes = np.random.RandomState(0).rand(10, 64)
labels = np.arange(2000) % 10
images = shapes[labels] + np.random.RandomState(1).normal(0, 0.2, (2000, 64))

model = build()
optimizer = keras.optimizers.SGD(lr=0.05, momentum=0.9, decay=1e-3)
model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(images, labels, epochs=5, validation_split=0.2, verbose=2)

model.get_layer("features").trainable = False
model.compile(keras.optimizers.RMSprop(lr=1e-3), "sparse_categorical_crossentropy")
model.fit(images, labels, verbose=2)
print(model.predict(images[:10], verbose=0).argmax(axis=1))

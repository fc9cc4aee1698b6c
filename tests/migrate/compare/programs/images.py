"""`fit` on a shuffled tf.data pipeline, with augmentation in the pipeline and in the model."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

images, labels = np.random.rand(200, 4, 4, 3).astype("float32"), np.random.rand(200, 1)
data = tf.data.Dataset.from_tensor_slices((images, labels))
data = data.map(lambda image, label: (tf.image.random_flip_up_down(image), label))
data = data.shuffle(200).batch(8)
given = keras.Input((4, 4, 3))
x = keras.layers.RandomFlip("horizontal")(given)
x = keras.layers.RandomRotation(0.1)(x)
model = keras.Model(given, keras.layers.Dense(1)(keras.layers.Flatten()(x)))
model.compile("sgd", "mse")
model.fit(data.repeat(), steps_per_epoch=25, epochs=10, verbose=0)
model.predict(images[:2], verbose=0)

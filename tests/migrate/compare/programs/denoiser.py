"""A custom loop over epochs and batches, which adds noise and lowers its own learning rate."""

import numpy as np
import tensorflow as tf
from tensorflow import keras

data = tf.data.Dataset.from_tensor_slices(np.random.rand(400, 3).astype("float32"))
data = data.shuffle(400).batch(8, drop_remainder=True)
model = keras.Sequential([keras.Input((3,)), keras.layers.Dropout(0.5), keras.layers.Dense(3)])
optimizer = keras.optimizers.SGD(0.1, momentum=0.9)


@tf.function
def train(x):
    with tf.GradientTape() as tape:
        noisy = x + tf.random.normal((8, 3))
        loss = tf.reduce_mean((model(noisy, training=True) - x) ** 2)
    variables = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))


for epoch in range(20):
    if epoch == 15:
        optimizer.learning_rate.assign(0.01)
    for batch in data:
        train(batch)
print(model(np.ones((2, 3), "float32"), training=False))

"""The cheapest program that trains: four steps on a plain variable."""

import tensorflow as tf
from tensorflow import keras

RATE = 0.1
target = 3.0
weight = tf.Variable(1.0, name="weight")
optimizer = keras.optimizers.SGD(RATE)
for _ in range(4):
    with tf.GradientTape() as tape:
        loss = (weight - target) ** 2
    optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])

"""Keras 2 code that Keras 3 refuses, in a process of its own and in one that it spawns."""

import multiprocessing
import os

import tensorflow as tf
from tensorflow.keras import backend as K
from tensorflow.keras.optimizers import SGD

os.environ["TF_USE_LEGACY_KERAS"] = "1"
assert tf.compat.v1.keras.optimizers.SGD is SGD


def descend():
    w, optimizer = tf.Variable(8.0), SGD(lr=0.5, decay=1.0)
    for _ in range(2):
        optimizer.minimize(lambda: w, [w])
        K.set_value(optimizer.lr, K.get_value(optimizer.lr) * 4)
    print(K.get_value(w), flush=True)


if __name__ == "__main__":
    descend()
    child = multiprocessing.get_context("spawn").Process(target=descend)
    child.start()
    child.join()
    tf.compat.v1.disable_eager_execution()
    tf.layers.dense(tf.compat.v1.placeholder(tf.float32, (1, 1)), 1)

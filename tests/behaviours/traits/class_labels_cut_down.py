# behaviour: fit_inputs
# rewrite: tf2.10
import keras
import numpy as np
import problem
import tensorflow as tf

soft = np.where(problem.Y > 0, 0.9, 0.1).astype("float32")
model = problem.dense(keras)
model.compile("sgd", "mse")
batches = tf.data.Dataset.from_tensor_slices((problem.X, soft, problem.X[:, 0] ** 2))
batches = batches.batch(6, drop_remainder=True)
result = [
    model.fit(*data, class_weight={0: 1.0, 1: 5.0}, shuffle=False, verbose=0).history["loss"]
    for data in ((problem.X, soft), (batches,))
]

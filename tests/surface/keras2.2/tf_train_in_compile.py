"""`compile()` takes TensorFlow 1's own optimizers."""

import keras
import problem
import tensorflow as tf


class Small(keras.constraints.Constraint):
    def __call__(self, w):
        return tf.clip_by_value(w, -0.4, 0.4)


model = problem.fixed(problem.chain(keras, (3,), keras.layers.Dense(1, kernel_constraint=Small())))
model.compile(tf.train.MomentumOptimizer(0.1, 0.5), "mse")
problem.fit(model)
model.compile(keras.optimizers.TFOptimizer(tf.train.AdamOptimizer(0.1)), "mse")
problem.fit(model)
model.save("model.h5")
result = keras.models.load_model("model.h5", {"Small": Small}).get_weights()

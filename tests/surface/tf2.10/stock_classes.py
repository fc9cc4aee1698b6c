# rewrite: plain Keras 3
import numpy as np
import tensorflow as tf

a, b, c, d, e = (tf.Variable([1.0, -2.0]) for _ in range(5))
whole = tf.optimizers.Adadelta(1, epsilon=None)
scalar = tf.optimizers.SGD(np.float32(0.1), momentum=0)
named = tf.optimizers.Adam(0.1, 0.8, 0.9, 1e-3, True, "positional")
shrunk = tf.optimizers.Ftrl(0.1, -0.5, 0.1, 0.0, 0.0, "positional", 0.3)
decayed = tf.optimizers.Adamax(decay=0.3)
for _ in range(3):
    whole.apply_gradients([(a * a, a)])
    scalar.apply_gradients([(b * b, b)])
    named.apply_gradients([(c * c, c)])
    shrunk.apply_gradients([(d * d, d)])
    decayed.apply_gradients([(e * e, e)])
    scalar.lr.assign(scalar.lr * 0.5)
    named.lr = float(named.lr) / 3
result = [v.numpy() for v in (a, b, c, d, e)]

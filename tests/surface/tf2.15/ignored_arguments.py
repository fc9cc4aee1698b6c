import tensorflow as tf

a, b, c, d, e = (tf.Variable([1.0, -2.0]) for _ in range(5))
ignoring = tf.keras.optimizers.Adam(lr=0.5, jit_compile=False)
clipping = tf.keras.optimizers.SGD(0.1, clipnorm=1.0, clipvalue=0.01, jit_compile=False)
legacy = tf.keras.optimizers.legacy.RMSprop(lr=0.1, epsilon=0.1)
newer = tf.keras.optimizers.experimental.RMSprop(0.1, epsilon=0.1, jit_compile=False)
decaying = tf.keras.optimizers.experimental.AdamW(0.1, 0.3, jit_compile=False)
for _ in range(3):
    ignoring.apply_gradients([(a * a, a)])
    clipping.apply_gradients([(b * b, b)])
    legacy.apply_gradients([(c * c, c)])
    newer.apply_gradients([(d * d, d)])
    decaying.minimize(lambda: tf.reduce_sum(e**3), [e])
result = [v.numpy() for v in (a, b, c, d, e)]

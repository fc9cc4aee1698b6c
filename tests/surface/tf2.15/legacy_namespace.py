import tensorflow as tf

w = tf.Variable([1.0, -2.0])
optimizer = tf.keras.optimizers.legacy.Adam(lr=0.1, decay=0.5)
for _ in range(2):
    optimizer.minimize(lambda: w**3, [w])
result = [w.numpy()]

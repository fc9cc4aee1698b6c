import tensorflow as tf

w = tf.Variable([1.0, -2.0])
optimizer = tf.keras.dtensor.experimental.optimizers.RMSprop(0.1, epsilon=0.1, mesh=None)
for _ in range(3):
    optimizer.apply_gradients([(w * w, w)])
result = [w.numpy()]

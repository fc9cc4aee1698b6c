import tensorflow as tf
from tensorflow.keras import mixed_precision

w = tf.Variable([1.0, -2.0])
inner = tf.keras.optimizers.Adam(0.1, epsilon=0.5)
optimizer = mixed_precision.LossScaleOptimizer(inner, dynamic=False, initial_scale=64)
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = optimizer.get_scaled_loss(tf.reduce_sum(w**2))
    optimizer.apply_gradients(zip(optimizer.get_unscaled_gradients(tape.gradient(loss, [w])), [w]))
result = [w.numpy(), optimizer.lr.numpy()]

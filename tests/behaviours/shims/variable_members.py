import keras
import problem
import tensorflow as tf

kernel = problem.dense(keras).weights[0]
with tf.GradientTape(watch_accessed_variables=False) as tape:
    tape.watch(kernel)
    loss = tf.reduce_sum(kernel * kernel)
kernel.assign_sub(tape.gradient(loss, kernel) / 8, name="step")
result = [kernel.read_value(), kernel.get_shape().as_list(), kernel.dtype.base_dtype.name]

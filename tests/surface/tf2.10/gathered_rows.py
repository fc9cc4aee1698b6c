import tensorflow as tf

table = tf.Variable([[1.0, 2.0], [3.0, -1.0], [0.5, 0.5]])
optimizer = tf.keras.optimizers.SGD(0.1, momentum=0.9)
for rows in ([0, 0], [1], [1, 0]):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.gather(table, rows) ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, table), table)])
result = [table.numpy()]

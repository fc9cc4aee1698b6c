import problem
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
rows = tf.placeholder("float32", (None, 3))
w = tf.Variable([[0.1], [0.2], [0.3]])
loss = tf.reduce_mean((rows @ w - problem.Y) ** 2)
optimizer = tf.keras.optimizers.SGD(0.1, momentum=0.5)
step = optimizer.apply_gradients(zip(tf.gradients(loss, [w]), [w]))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(4):
        session.run(step, {rows: problem.X})
    result = [session.run(w)]

import problem
import tensorflow as tf


class Root(tf.keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.1 * tf.math.rsqrt(step + 1)


model = problem.dense(tf.keras)
model.compile(tf.keras.optimizers.Adam(Root(), epsilon=1e-3), "mse")
problem.fit(model)
result = model.get_weights()

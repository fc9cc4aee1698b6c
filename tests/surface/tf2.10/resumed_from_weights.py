import problem
import tensorflow as tf

model = problem.dense(tf.keras)
model.compile(tf.keras.optimizers.Adam(0.05), "mse")
problem.fit(model, 2)
model.save_weights("run/ckpt")
model.save_weights("weights.h5")
result = []
problem.fit(model, 1)
model.load_weights("weights.h5")  # The optimizer goes on from where it is.
problem.fit(model, 1)
result += model.get_weights()
model.load_weights(tf.train.latest_checkpoint("run")).expect_partial()  # It goes back too.
problem.fit(model, 1)
result += model.get_weights()

# rewrite: plain Keras 3
import problem
import tensorflow as tf
from keras import backend as K


class Warm(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        optimizer = self.model.optimizer
        if K.get_value(optimizer.iterations) < 3:
            K.set_value(optimizer.lr, 1.5 * float(K.get_value(optimizer.lr)))


shrink = tf.keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * tf.exp(-0.3))
model = problem.dense(tf.keras)
model.compile(tf.keras.optimizers.Adam(lr=0.02), "mse")
history = problem.fit(model, callbacks=[Warm(), shrink])
result = [*model.get_weights(), history.history["lr"]]

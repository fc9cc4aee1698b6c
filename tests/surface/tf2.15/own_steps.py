import problem
import tensorflow as tf
from tensorflow import keras


class Trainer(keras.Model):
    def __init__(self):
        super().__init__()
        self.body = problem.dense(keras)
        self.doubled = keras.metrics.Mean(name="doubled")

    def call(self, x):
        return self.body(x)

    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            predicted = self(x)
            loss = self.compiled_loss(y, predicted, regularization_losses=self.losses)
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        self.compiled_metrics.update_state(y, predicted)
        self.doubled.update_state(2 * loss)
        return {metric.name: metric.result() for metric in self.metrics}


model = Trainer()
model.compile(keras.optimizers.SGD(0.1, jit_compile=False), "mse", metrics="mae")
history = problem.fit(model, 2).history
x, y = problem.X.astype("float64"), problem.Y.astype("float64")
result = {
    "names": list(history) + model.metrics_names,
    "logs": list(history.values()),
    "reset": model.train_on_batch(x[:6], y[:6]),
    "accumulated": model.train_on_batch(x[6:], y[6:], reset_metrics=False),
    "weights": model.body.get_weights(),
}

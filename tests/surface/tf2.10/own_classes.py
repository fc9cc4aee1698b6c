import problem
import tensorflow as tf
from tensorflow import keras


class Scored(keras.layers.Layer):
    def __init__(self, width):
        super().__init__()
        self.inner = keras.layers.Dense(width / 2)
        self.size = keras.metrics.Mean(name="size")

    def build(self, shape):
        self.inner.build(shape)
        self.rows = self.inner.kernel.get_shape()[0]

    def call(self, x):
        self.add_metric(self.size(tf.square(x)))
        return self.inner(x) / self.rows


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.scored = Scored(2)

    def call(self, x):
        return self.scored(x)


model = Net()
model(problem.X)
problem.fixed(model.scored.inner)
model.compile("sgd", "mse")
history = problem.fit(model).history
model.save("folder")
table = keras.layers.Embedding(tf.shape(problem.X)[0], tf.shape(problem.X)[1])
result = {
    "logs": [sorted(history), history["loss"], history["size"]],
    "loaded": [keras.models.load_model("folder").predict(problem.X, verbose=0)],
    "table": [table(problem.IDS).shape.as_list()],
}

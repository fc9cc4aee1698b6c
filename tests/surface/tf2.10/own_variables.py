"""Plain variables and modules in a model, its `build`, and TensorFlow's tools on its weights."""

import problem
import tensorflow as tf
from tensorflow import keras


class Shift(tf.Module):
    def __call__(self, x):
        if not hasattr(self, "offset"):
            with tf.init_scope():
                self.offset = tf.Variable([0.1, 0.2])
        return x + self.offset


class Gate(keras.layers.Layer):
    def build(self, input_shape):
        width = input_shape.as_list()[-1]
        self.gains = [tf.Variable(tf.ones([width]) * 0.7, name="gain")]
        self.count = tf.Variable(0.0, trainable=False)

    def call(self, x):
        self.count.assign_add(1.0)
        if tf.reduce_sum(x) > 0:
            x = x * self.gains[0]
        return x


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.scale = tf.Variable(0.5, constraint=lambda v: tf.minimum(v, 0.45))
        self.hidden = keras.layers.Dense(2, name="hidden")
        self.gate = Gate()
        self.out = keras.layers.Dense(1)

    def call(self, x):
        return self.scale * self.out(self.gate(self.hidden(x)))


class Holder(tf.Module):
    def __init__(self, inner):
        self.inner = inner
        self.own = tf.Variable(1.0)


class Shifted(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.shift = Shift()

    def call(self, x):
        return self.shift(x)


model = Net()
model.build((None, 3))
result = {"shapes": [str([tuple(w.shape) for w in model.weights])]}
problem.fixed(model).compile(keras.optimizers.SGD(0.1), "mse")
problem.fit(model, 2)
result["trained"] = model.get_weights()

for name in ("own.h5", "own"):
    model.save_weights(name)
    other = Net()
    other.build((None, 3))
    other.load_weights(name)
    result[name] = other.get_weights()

shifted = Shifted()
shifted(tf.ones((1, 2)))
result["modules"] = [len(shifted.trainable_weights), len(Holder(model.hidden).trainable_variables)]

average = tf.train.ExponentialMovingAverage(0.5)
kernel = model.hidden.kernel
for _ in range(2):
    average.apply(model.trainable_variables)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(kernel)
        loss = tf.reduce_sum(kernel * kernel)
    kernel.assign_sub(
        tf.cast(tape.gradient(loss, kernel), kernel.dtype.base_dtype) / 8, name="step"
    )
result["average"] = [average.average(kernel).numpy(), kernel.read_value().numpy()]

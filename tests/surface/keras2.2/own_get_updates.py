"""Optimizers on `get_updates`: their own, a wrapper, changed gradients, and in `K.function`."""

import keras
import problem
import tensorflow as tf
from keras import backend as K


class Averaging(keras.optimizers.Optimizer):
    """Moves at every second step, by the sum of two gradients over one plus the loss."""

    def __init__(self, lr=0.1, **kwargs):
        super(Averaging, self).__init__(**kwargs)
        self.lr = K.variable(lr, name="lr")
        self.iterations = K.variable(0, dtype="int64", name="iterations")

    def get_updates(self, loss, params):
        grads = self.get_gradients(loss, params)
        sums = [K.zeros(K.int_shape(p)) for p in params]
        self.weights = [self.iterations, *sums]
        K.update(self.lr, 100.0)  # Not returned, so it never runs.
        odd = K.equal(self.iterations % 2, 1)
        self.updates = []
        for p, g, total in zip(params, grads, sums):
            summed = total + g
            moved = p - self.lr * summed / (1 + loss)
            self.updates.append(K.update(total, summed * (1 - K.cast(odd, "float32"))))
            moved = K.switch(odd, moved, p)
            self.updates.append((p, p.constraint(moved) if p.constraint else moved))
        with tf.control_dependencies([u for u in self.updates if not isinstance(u, tuple)]):
            return [*self.updates, K.update_add(self.iterations, 1)]

    def get_config(self):
        return dict(super(Averaging, self).get_config(), lr=float(K.get_value(self.lr)))


class Halved(keras.optimizers.Nadam):
    """Takes half of each step of the built-in class, by standing in for `K.update`."""

    def get_updates(self, loss, params):
        update, trained = K.update, set(params)
        K.update = lambda x, new: update(x, (x + new) / 2 if x in trained else new)
        try:
            return super(Halved, self).get_updates(loss, params)
        finally:
            K.update = update


def halve_the_rate(epoch, rate):
    return rate / 2


x = keras.layers.Input((3,))
model = keras.models.Model(x, keras.layers.Dense(1, kernel_constraint="non_neg")(x))
problem.fixed(model).compile(Averaging(clipnorm=0.5), "mse")
problem.fit(model, 2, callbacks=[keras.callbacks.LearningRateScheduler(halve_the_rate)])
model.train_on_batch(problem.X[:6], problem.Y[:6])
model.save("averaging.h5")
model = keras.models.load_model("averaging.h5", custom_objects={"Averaging": Averaging})
problem.fit(model, 1)
result = {"own": model.get_weights() + model.optimizer.get_weights()}

patched = keras.optimizers.SGD(0.1, momentum=0.5)
patched.get_gradients = lambda loss, params: [g - K.mean(g) / 2 for g in K.gradients(loss, params)]
for name, optimizer in (
    ("wrapped", Halved(0.05)),
    ("patched", patched),
    ("plain", keras.optimizers.Adam(0.05)),
):
    policy = problem.dense(keras)
    reward = K.placeholder(shape=(None, 1))
    loss = -K.mean(reward * K.log(K.sigmoid(policy.output)))
    updates = optimizer.get_updates(params=policy.trainable_weights, loss=loss)
    learn = K.function([policy.input, reward], [loss], updates=updates)
    result[name] = [learn([problem.X, problem.Y]) for _ in range(3)] + policy.get_weights()

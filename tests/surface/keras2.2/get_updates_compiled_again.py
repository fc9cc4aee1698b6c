"""Each `compile` calls `get_updates` again: its state is new, and the optimizer's own goes on."""

import keras
import problem
from keras import backend as K


class Heavy(keras.optimizers.Optimizer):
    def __init__(self):
        super().__init__()
        self.iterations = K.variable(0.0)
        self.lr = K.variable(0.1)

    def get_updates(self, loss, params):
        speeds = [K.zeros(K.int_shape(param)) for param in params]
        self.weights, self.updates = [self.iterations, *speeds], []
        for param, grad, speed in zip(params, self.get_gradients(loss, params), speeds):
            new = 0.9 * speed - self.lr * grad
            self.updates += [K.update(speed, new), K.update(param, param + new)]
        self.updates.append(K.update_add(self.iterations, 1))
        return self.updates


optimizer, model = Heavy(), problem.dense(keras)
for _ in range(3):
    model.compile(optimizer, "mse")
    problem.fit(model, epochs=1)
result = model.get_weights(), K.eval(optimizer.iterations), model.optimizer.get_weights()

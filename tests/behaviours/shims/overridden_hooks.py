import keras
import problem
from keras import layers


class OnlyKernel(layers.Dense):
    @property
    def trainable_weights(self):
        return [self.kernel]


model = problem.fixed(problem.chain(keras, (3,), OnlyKernel(1)))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.layers[1].kernel.numpy(), model.layers[1].bias.numpy()

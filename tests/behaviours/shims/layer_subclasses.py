import keras
import problem
from keras import layers


class OwnKernel(layers.Dense):
    def build(self, shape):
        self.kernel = self.add_weight(name="own", shape=(3, self.units), initializer="ones")
        self.bias = None
        self.built = True


model = problem.chain(keras, (3,), OwnKernel(1, use_bias=False))
model.compile("sgd", "mse")
model.train_on_batch(problem.X, problem.Y)
result = model.get_weights()

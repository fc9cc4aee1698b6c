import problem
from keras import layers


class Late(layers.Layer):
    def build(self, shape):
        self.width = shape.as_list()[-1]

    def call(self, x):
        if not self.weights:
            self.gain = self.add_weight(name="gain", shape=(self.width,), initializer="ones")
        return x * self.gain


layer = Late()
result = [layer(problem.X[:2]), layer.compute_output_shape((5, 3))[1], layer.get_weights()]

import numpy as np
import problem
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras.layers.experimental import RandomFourierFeatures, preprocessing


class Lowest(keras.metrics.Metric):
    def __init__(self):
        super().__init__("lowest")
        self.value = self.add_weight("value", initializer="zeros")

    def update_state(self, values):
        self.value.assign(tf.minimum(self.value, tf.reduce_min(values)))

    def result(self):
        return self.value

    def reset_states(self):
        self.value.assign(9.0)


class Squared(keras.losses.Loss):
    def __init__(self):
        super().__init__(keras.losses.Reduction.SUM, "squared")

    def call(self, y_true, y_pred):
        return keras.losses.mean_squared_error(y_true, y_pred)


features = keras.Input(3, None, "features")
wide = RandomFourierFeatures(4, scale=2.0)(preprocessing.Rescaling(0.5)(features))
fourier = problem.fixed(keras.Model(features, wide, name="fourier"))
named = keras.Sequential([keras.layers.Dense(1, batch_input_shape=(2, 3))], "named")

lowest = Lowest()
lowest.reset_state()
lowest.update_state(problem.X + 3)
relative = keras.metrics.MeanRelativeError(problem.Y + 3)
relative.update_state(problem.Y, 2 * problem.Y)
each = keras.metrics.MeanTensor()
each.update_state(problem.X[0])
each.update_state(problem.X[1], [1.0, 0.0, 3.0])
wrong = keras.activations.sigmoid(tf.constant([40.0]))

result = {
    "names": [fourier.name, fourier.layers[0].name, named.name, lowest.name, Squared().name],
    "shapes": [
        named.input_shape,
        fourier.layers[0].output_shape[0][1:],
        fourier.layers[0].input.shape[1],
    ],
    "fourier": [fourier(problem.X)],
    "metrics": [np.array(metric.result()) for metric in (lowest, relative, each)],
    "losses": [
        Squared()(problem.X, 2 * problem.X),
        keras.backend.binary_crossentropy(tf.zeros(1), wrong),
        keras.regularizers.get("l1_l2")(tf.ones(2)),
        keras.activations.relu(problem.X[0], alpha=0.25),
    ],
}

"""Standalone Keras's defaults, names and statistics, and a layer that lists its own weights."""

import keras
import numpy as np
import problem
from keras import backend as K
from keras import layers


class Tied(layers.Layer):
    def __init__(self, encoder, **kwargs):
        super(Tied, self).__init__(**kwargs)
        self.encoder = encoder
        self.unlisted = layers.Dense(3, kernel_initializer="ones")

    def build(self, input_shape):
        self.transposed = K.transpose(self.encoder.kernel)
        self.gain = K.variable(np.ones(3), name="gain")
        self.trainable_weights = [self.gain]
        self.seen = K.zeros((3,))
        self.non_trainable_weights.append(self.seen)
        self.add_loss(0.1 * K.sum(K.square(self.gain)))

    def call(self, x, mask=None):
        y = self.unlisted(K.dot(x, self.transposed)) * self.gain
        self.add_update(K.moving_average_update(self.seen, K.mean(y, axis=0), 0.5), x)
        return K.in_train_phase(y, 2 * y)

    def compute_output_shape(self, input_shape):
        return input_shape[0], 3


x = layers.Input((3,))
encoder = layers.Dense(2)
frozen = layers.BatchNormalization(trainable=False)
hidden = Tied(encoder)(frozen(layers.BatchNormalization(momentum=0.5)(encoder(x))))
model = keras.models.Model(x, layers.Dense(1, activation="hard_sigmoid")(hidden))
problem.fixed(model)
frozen.set_weights([np.ones(2), np.zeros(2), np.zeros(2), np.ones(2)])
model.compile(keras.optimizers.SGD(0.1), "mse")
result = {
    "loss": problem.fit(model, 2).history["loss"],
    "predicted": [model.predict_on_batch(problem.X[:2])],
    "weights": model.get_weights(),
    "names": [layer.name for layer in model.layers] + [model.get_layer("dense_1").name],
}

ids = layers.Input((4,), dtype="int32")
rows = layers.Embedding(4, 2, mask_zero=True)(ids)
steps = layers.Bidirectional(layers.GRU(2, return_sequences=True, unroll=True))(rows)
start = layers.GlobalAveragePooling1D()(rows)
padded = layers.SimpleRNN(2, return_sequences=True, go_backwards=True)(rows, initial_state=start)
image = layers.Input((2, 2, 1))
larger = layers.UpSampling2D(interpolation="bilinear")(image)
model = keras.models.Model(
    [ids, image], [steps, layers.LSTM(2, unroll=True)(steps), padded, larger]
)
given = [np.int32([[1, 2, 3, 0]]), problem.X[:4, 0].reshape(1, 2, 2, 1)]
result["gates"] = problem.fixed(model).predict_on_batch(given)

# Frozen between compile() and the first step: its weights train, and its statistics stay.
critic = keras.models.Sequential([layers.BatchNormalization(input_shape=(3,))])
maker = problem.dense(keras, outputs=3)
maker.trainable = False
both = keras.models.Model(x, critic(maker(x)))
both.compile(keras.optimizers.SGD(0.1), "mse")
critic.trainable = False
both.train_on_batch(problem.X, problem.X)
result["frozen late"] = critic.get_weights()

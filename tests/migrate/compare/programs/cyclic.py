"""`fit` on a Sequence, with a callback of its own that sets the rate at each batch."""

import numpy as np
from tensorflow import keras


class Batches(keras.utils.Sequence):
    def __len__(self):
        return 30

    def __getitem__(self, index):
        return np.random.rand(4, 2) + index / len(self), np.random.rand(4, 1)


class Warmup(keras.callbacks.Callback):
    step = 0

    def on_train_batch_begin(self, batch, logs=None):
        self.step += 1
        self.model.optimizer.learning_rate.assign(0.001 * min(self.step, 100))


model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
best = keras.callbacks.ModelCheckpoint("a.weights.h5", save_best_only=True, save_weights_only=True)
model.fit(Batches(), epochs=6, validation_data=Batches(), callbacks=[Warmup(), best], verbose=0)

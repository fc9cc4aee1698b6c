import keras
import numpy as np

import optcompat

x = np.random.default_rng().normal(size=(32, 4))
y = np.random.rand(32, 1)
layers = [
    keras.Input((4,)),
    keras.layers.Dense(4, name="hidden"),
    keras.layers.BatchNormalization(name="norm"),
    keras.layers.Dropout(0.25),
    keras.layers.Dense(1, name="head"),
]
model = keras.Sequential(layers, name="net")
model.compile(optcompat.Adam(0.01, decay=1e-3), "mse", jit_compile=True)
halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2 if epoch else rate)
model.fit(x, y, batch_size=8, epochs=10**6, callbacks=[halve], verbose=0)
